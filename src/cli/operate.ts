import { writeFile } from "node:fs/promises";
import { refusal, type Checked } from "../domain/text/problem.ts";
import { code, messageOf, printable } from "../domain/text/text.ts";
import { OutputsReply } from "../protocol/operator-api/replies.ts";
import { RunId } from "../protocol/runs/messages.ts";
import { chooseRepository, download, get, printJson, printTable } from "./api.ts";
import { refuse } from "./problems.ts";

async function ofRun(run: string, what: string): Promise<Checked<Buffer>> {
  const id = RunId.safeParse(run.trim().toLowerCase());
  if (!id.success)
    return refusal(`${code(run)} is not a run's id.`, "Copy the 12 hex digits from the pull request's comment.");
  return download(`/runs/${id.data}/${what}`);
}

/** A pull request's code writes the log, so it must not be able to drive the operator's terminal. */
export async function runLogs(run: string): Promise<number> {
  const log = await ofRun(run, "log");
  if (!log.ok) return refuse(log.problems);
  process.stdout.write(
    log.value
      .toString()
      .replaceAll("\r\n", "\n")
      .replace(/[^\n\t]+/g, printable),
  );
  return 0;
}

export async function runErroredState(run: string, file: string): Promise<number> {
  const state = await ofRun(run, "errored-state");
  if (!state.ok) return refuse(state.problems);
  try {
    await writeFile(file, state.value, { mode: 0o600, flag: "wx" });
  } catch (error) {
    return refuse([
      {
        summary: `The state cannot be saved: ${messageOf(error)}`,
        remedy: "Name a new file in a directory that you can write.",
      },
    ]);
  }
  process.stdout.write(
    `Saved ${printable(file)}. It holds secrets in clear: push it with \`state push\`, then delete it.\n`,
  );
  return 0;
}

export async function runOutputs(name: string | undefined, json: boolean): Promise<number> {
  const repository = await chooseRepository(name);
  if (!repository.ok) return refuse(repository.problems);
  const reply = await get(`/repos/${repository.value}/outputs`, OutputsReply);
  if (!reply.ok) return refuse(reply.problems);
  const stacks = reply.value.stacks.toSorted((first, second) => first.stackId.localeCompare(second.stackId));
  if (json) {
    const listed = stacks.map(({ stackId, planId, at, outputs }) => ({
      id: stackId,
      plan: planId,
      at: new Date(at),
      outputs,
    }));
    printJson(listed);
  } else {
    const rows = stacks.flatMap(({ stackId, outputs }) =>
      Object.entries(outputs).map(([name, { value }]) => [stackId, name, JSON.stringify(value)]),
    );
    printTable(["Stack", "Output", "Value"], rows);
  }
  return 0;
}
