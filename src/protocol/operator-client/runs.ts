import { writeFile } from "node:fs/promises";
import { refusal, type Checked } from "../../domain/text/problem.ts";
import { code, messageOf } from "../../domain/text/text.ts";
import { OutputsReply } from "../operator-api/replies.ts";
import { RunId } from "../runs/messages.ts";
import { request, get } from "./requests.ts";

async function ofRun(run: string, what: string): Promise<Checked<Buffer>> {
  const id = RunId.safeParse(run.trim().toLowerCase());
  if (!id.success)
    return refusal(`${code(run)} is not a run's id.`, "Copy the 12 hex digits from the pull request's comment.");
  return request(`/runs/${id.data}/${what}`);
}

export async function readLog(run: string): Promise<Checked<string>> {
  const log = await ofRun(run, "log");
  return log.ok ? { ok: true, value: log.value.toString() } : log;
}

/** Into a new file that only its owner can read. */
export async function saveErroredState(run: string, file: string): Promise<Checked<undefined>> {
  const state = await ofRun(run, "errored-state");
  if (!state.ok) return state;
  try {
    await writeFile(file, state.value, { mode: 0o600, flag: "wx" });
    return { ok: true, value: undefined };
  } catch (error) {
    return refusal(
      `The state cannot be saved: ${messageOf(error)}`,
      "Name a new file in a directory that you can write.",
    );
  }
}

/** What each stack's last apply recorded, by the stack's id. */
export async function readOutputs(repository: string): Promise<Checked<OutputsReply["stacks"]>> {
  const reply = await get(`/repos/${repository}/outputs`, OutputsReply);
  if (!reply.ok) return reply;
  return { ok: true, value: reply.value.stacks.toSorted((a, b) => a.stackId.localeCompare(b.stackId)) };
}
