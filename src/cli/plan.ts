import type { DryRunEvent, JudgedPlan, StackResult } from "../../worker/dry-run/events.ts";
import { readOperatorSettings } from "../config/operator/operator.ts";
import { type Blocker, type BlockerCode, toMessage } from "../domain/blockers/blocker.ts";
import { lostResources } from "../domain/plans/changes.ts";
import type { Settings } from "../domain/stacks/stack.ts";
import { code, plural, printable, some } from "../domain/text/text.ts";
import { changeLine } from "../server/comments/changes.ts";
import { countsTable, type Row } from "../server/comments/table.ts";
import { printNotes, printProblems, refuse } from "./shared/output.ts";

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];
const INTERRUPTED = 130;

/** Short reasons for the table. Any other blocker has its summary there. */
const REASONS: Partial<Record<BlockerCode, string>> = {
  "output-promised": "a promised output is missing",
  "output-consumed": "drops an output that is read",
  "output-sensitive": "a sensitive output would be passed on",
  "output-missing": "an input is missing",
  "targets-disagree": "an input's targets disagree",
  "not-targets": "its targets are not a list of names",
  "not-plannable": "it cannot be planned",
  "upstream-unreadable": "an upstream cannot be read",
  "policy-denied": "denied by policy",
  "policy-error": "its policies could not be evaluated",
};

type TableRow = Omit<Row, "id"> & { passed: boolean };

function say(line: string): void {
  process.stdout.write(`${printable(line)}\n`);
}

function printDetails(details: string): void {
  if (details !== "") process.stderr.write(`\n${details.split(/\r?\n/).map(printable).join("\n")}\n\n`);
}

function secretVariables({ env, planEnv, secretVars }: Settings): string[] {
  return [...Object.keys({ ...env, ...planEnv }), ...Object.keys(secretVars).map((name) => `TF_VAR_${name}`)];
}

/** Prints the blockers in full, and gives their short reasons. */
function printBlockers(blockers: readonly Blocker[]): string[] {
  const messages = blockers.filter((blocker) => blocker.code !== "unknown-action").map(toMessage);
  const distinct = [...new Map(messages.map((message) => [message.summary, message])).values()];
  // A policy's remedy is about pull requests.
  printProblems(distinct.map((message) => (message.code.startsWith("policy-") ? { ...message, remedy: "" } : message)));
  const actions = blockers.flatMap((blocker) => (blocker.code === "unknown-action" ? blocker.actions : []));
  return [
    ...actions.map((action) => `unknown action ${code(action)}`),
    ...new Set(distinct.map((message) => REASONS[message.code] ?? message.summary)),
  ];
}

/** Prints the changes and what the rules say of them, and gives the short reasons for which they block. */
function printPlan({ stack, plan, policy, policyErrorDetails, overMaxDestroy, blockers }: JudgedPlan): string[] {
  for (const change of plan.changes.listed) process.stdout.write(`  ${changeLine(change)}\n`);
  if (plan.changes.omitted > 0) say(`  and ${plural(plan.changes.omitted, "more change")}`);
  printDetails(policyErrorDetails);
  for (const warning of policy?.warnings ?? []) say(`  Policy warning: ${warning}`);
  const destroys = `destroys ${lostResources(plan.counts)}, and max_destroy is ${stack.rules.maxDestroy}`;
  return [...(overMaxDestroy ? [destroys] : []), ...printBlockers(blockers)];
}

function deferred({ waitsFor }: { waitsFor: string[] }): string {
  return `deferred until ${some(waitsFor)} ${waitsFor.length === 1 ? "is" : "are"} applied`;
}

function printResult(result: StackResult): TableRow {
  switch (result.kind) {
    case "failed":
      return { counts: null, status: "failed", passed: false };
    case "blocked":
      return { counts: null, status: `blocked: ${printBlockers(result.blockers).join("; ")}`, passed: false };
    case "input-unknown":
      say("  There is no preview, as a value that it needs is not known yet.");
      return { counts: null, status: deferred(result), passed: true };
    case "lacks-outputs":
      say(`  There is no preview without the outputs of ${some(result.lacking)}.`);
      return { counts: null, status: deferred(result), passed: true };
    case "preview-failed":
      return { counts: null, status: `${deferred(result)}; its preview failed`, passed: true };
    case "previewed": {
      say("  A preview, which may differ from the plan:");
      const [{ counts, mocked }, reasons] = [result.plan, printPlan(result)];
      const preview = mocked.length > 0 ? "preview with mock outputs" : "preview";
      return { counts, status: [deferred(result), preview, ...reasons].join("; "), passed: reasons.length === 0 };
    }
    case "planned": {
      const [{ counts, hasChanges }, reasons] = [result.plan, printPlan(result)];
      if (reasons.length > 0) return { counts, status: `blocked: ${reasons.join("; ")}`, passed: false };
      return { counts, status: hasChanges ? "planned" : "no changes", passed: true };
    }
  }
}

function printProgress(event: Exclude<DryRunEvent, { kind: "result" }>): void {
  switch (event.kind) {
    case "root-guessed":
      return say(`Taking ${event.root} as the repository's root.`);
    case "planning":
      return say(`Planning ${event.stack.id}`);
    case "listing":
      return say(`Listing the targets of ${event.stack.id}`);
    case "reading":
      return say(`  Reading the ${event.stack.links.listsWorkspaces ? "workspaces" : "outputs"} of ${event.stack.id}`);
    case "notice":
      return say(`  ${event.line}`);
    case "running": {
      const names = secretVariables(event.stack.settings).join(", ");
      if (names !== "") say(`  A worker sets these from secrets; here your own environment does: ${names}`);
      return printNotes(event.stack.tooling.notes);
    }
    case "run-failed":
      printProblems(event.problems);
      return printDetails(event.details);
  }
}

/** `planlock plan`. Gives the exit code: 1 when a stack fails or is blocked, and 130 when interrupted. */
export async function runPlan({ stacks, cwd }: { stacks: string[]; cwd: string }): Promise<number> {
  const operator = await readOperatorSettings(process.env.PLANLOCK_CONFIG?.trim() || undefined);
  if (!operator.ok) return refuse(operator.problems);
  const { dryRun } = await import("../../worker/dry-run/dry-run.ts");

  const rows: (TableRow & Row)[] = [];
  const report = (event: DryRunEvent): void => {
    if (event.kind === "result") rows.push({ id: event.stack.id, ...printResult(event.result) });
    else printProgress(event);
  };
  const stopping = new AbortController();
  const stop = (): void => {
    if (!stopping.signal.aborted) process.stderr.write("Stopping.\n");
    stopping.abort();
  };
  for (const signal of STOP_SIGNALS) process.on(signal, stop);
  try {
    const done = await dryRun({ cwd, typed: stacks, operator: operator.value, signal: stopping.signal }, report);
    if (!done.ok) return refuse(done.problems);
  } catch (fault) {
    if (stopping.signal.aborted) return INTERRUPTED;
    throw fault;
  } finally {
    for (const signal of STOP_SIGNALS) process.off(signal, stop);
  }
  if (rows.length === 0) say("There are no stacks here.");
  else process.stdout.write(`\n${countsTable(rows).trimEnd()}\n`);
  return rows.every(({ passed }) => passed) ? 0 : 1;
}
