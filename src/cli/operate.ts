import { writeFile } from "node:fs/promises";
import { markdownTable } from "markdown-table";
import { operatorAccess } from "../config/environment.ts";
import type { AuditEvent } from "../core/audit.ts";
import type { Checked } from "../core/problem.ts";
import { code, messageOf, printable } from "../core/text.ts";
import { operatorToken } from "../protocol/keyring.ts";
import { AuditPage, ErrorReply, OPERATOR_PATH, OutputsReply } from "../protocol/operator.ts";
import { RunId } from "../protocol/runs.ts";
import { refuse } from "./problems.ts";

const TIMEOUT_MS = 60_000;

function refusal(summary: string, remedy: string): Checked<never> {
  return { ok: false, problems: [{ summary, remedy }] };
}

async function download(path: string): Promise<Checked<Buffer>> {
  const access = operatorAccess(process.env);
  if (!access.ok) return access;
  const { serverUrl, keys } = access.value;
  const headers = { authorization: `Bearer ${operatorToken(keys)}` };
  const remedy = "Set `PLANLOCK_URL` to the address of a running server.";
  try {
    const response = await fetch(serverUrl + OPERATOR_PATH + path, {
      headers,
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (response.ok) return { ok: true, value: Buffer.from(await response.arrayBuffer()) };
    const reply = ErrorReply.safeParse(await response.json().catch(() => undefined));
    return reply.success
      ? refusal(reply.data.error, "")
      : refusal(`${code(serverUrl)} answered ${response.status}.`, remedy);
  } catch (error) {
    return refusal(
      `${code(serverUrl)} did not answer: ${messageOf(error instanceof Error ? (error.cause ?? error) : error)}`,
      remedy,
    );
  }
}

async function ofRun(run: string, what: string): Promise<Checked<Buffer>> {
  const id = RunId.safeParse(run.trim().toLowerCase());
  if (!id.success)
    return refusal(`${code(run)} is not a run's id.`, "Copy the 12 hex digits from the pull request's comment.");
  return download(`/runs/${id.data}/${what}`);
}

async function ofRepository(name: string, what: string): Promise<Checked<unknown>> {
  if (!/^[\w-]+\/(?!\.\.?$)[\w.-]+$/.test(name))
    return refusal(`${code(name)} is not a repository.`, "Write it as `OWNER/REPO`.");
  const body = await download(`/repos/${name}/${what}`);
  return body.ok ? { ok: true, value: JSON.parse(body.value.toString()) } : body;
}

function printTable(header: string[], rows: string[][]): void {
  process.stdout.write(`${markdownTable([header, ...rows.map((row) => row.map(printable))])}\n`);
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

export async function runOutputs(repository: string, json: boolean): Promise<number> {
  const reply = await ofRepository(repository, "outputs");
  if (!reply.ok) return refuse(reply.problems);
  const stacks = OutputsReply.parse(reply.value).stacks.toSorted((first, second) =>
    first.stackId.localeCompare(second.stackId),
  );
  if (json) {
    const listed = stacks.map(({ stackId, planId, at, outputs }) => ({
      id: stackId,
      plan: planId,
      at: new Date(at),
      outputs,
    }));
    process.stdout.write(`${JSON.stringify(listed, undefined, 2)}\n`);
  } else {
    const rows = stacks.flatMap(({ stackId, outputs }) =>
      Object.entries(outputs).map(([name, { value }]) => [stackId, name, JSON.stringify(value)]),
    );
    printTable(["Stack", "Output", "Value"], rows);
  }
  return 0;
}

function auditRow({ at, pull, kind, actor, stackId, planId, runId, detail }: AuditEvent): string[] {
  return [
    new Date(at).toISOString(),
    pull === null ? "" : `#${pull}`,
    kind,
    actor ?? "",
    stackId ?? "",
    planId ?? runId ?? "",
    detail ?? "",
  ];
}

export async function runAudit(repository: string, json: boolean): Promise<number> {
  const rows: string[][] = [];
  let next: string | null = "";
  while (next !== null) {
    const reply = await ofRepository(repository, next === "" ? "audit" : `audit?after=${encodeURIComponent(next)}`);
    if (!reply.ok) return refuse(reply.problems);
    const page = AuditPage.parse(reply.value);
    for (const event of page.events) {
      if (json) process.stdout.write(`${JSON.stringify(event)}\n`);
      else rows.push(auditRow(event));
    }
    next = page.next;
  }
  if (!json) printTable(["Time", "Pull", "Event", "Who", "Stack", "Plan or run", "Detail"], rows);
  return 0;
}
