import type { DryRunEvent, JudgedPlan, StackResult } from "../../../worker/dry-run/events.ts";
import { toMessage, type Blocker, type BlockerCode } from "../../domain/blockers/blocker.ts";
import { fileClauses } from "../../domain/plans/changed-files.ts";
import type { Settings } from "../../domain/stacks/stack.ts";
import { code, plural, printable, some } from "../../domain/text/text.ts";
import { changeLine } from "../../server/comments/changes.ts";
import { countsTable, type Row } from "../../server/comments/table.ts";
import { printLine, printNotes, printProblems } from "../shared/output.ts";

/** The table's short forms of blockers that are printed in full above it. A new blocker needs none: its summary is used. */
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

function printDetails(details: string): void {
  if (details !== "") process.stderr.write(`\n${details.split(/\r?\n/).map(printable).join("\n")}\n\n`);
}

function secretVariables({ env, planEnv, secretVars }: Settings): string[] {
  return [...Object.keys({ ...env, ...planEnv }), ...Object.keys(secretVars).map((name) => `TF_VAR_${name}`)];
}

/** Prints the blocker, unless the table can say all of it, and gives what the table says. */
function printBlocker(blocker: Blocker): string[] {
  if (blocker.code === "over-max-destroy") return [`destroys ${blocker.lost}, and max_destroy is ${blocker.limit}`];
  if (blocker.code === "unknown-action") return blocker.actions.map((action) => `unknown action ${code(action)}`);
  const message = toMessage(blocker);
  // A policy's remedy is about pull requests.
  printProblems([message.code.startsWith("policy-") ? { ...message, remedy: "" } : message]);
  return [REASONS[message.code] ?? message.summary];
}

function printBlockers(blockers: readonly Blocker[]): string[] {
  const distinct = new Map(blockers.map((blocker) => [toMessage(blocker).summary, blocker]));
  return [...new Set([...distinct.values()].flatMap(printBlocker))];
}

/** Prints the changes and what the rules say of them, and gives the short reasons for which they block. */
function printPlan({ plan, policy, policyErrorDetails, blockers }: JudgedPlan): string[] {
  for (const change of plan.changes.listed) process.stdout.write(`  ${changeLine(change)}\n`);
  if (plan.changes.omitted > 0) printLine(`  and ${plural(plan.changes.omitted, "more change")}`);
  for (const clause of fileClauses(plan.files)) printLine(`  The plan ${clause}.`);
  printDetails(policyErrorDetails);
  for (const warning of policy?.warnings ?? []) printLine(`  Policy warning: ${warning}`);
  return printBlockers(blockers);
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
      printLine("  There is no preview, as a value that it needs is not known yet.");
      return { counts: null, status: deferred(result), passed: true };
    case "lacks-outputs":
      printLine(`  There is no preview without the outputs of ${some(result.lacking)}.`);
      return { counts: null, status: deferred(result), passed: true };
    case "preview-failed":
      return { counts: null, status: `${deferred(result)}; its preview failed`, passed: true };
    case "previewed": {
      printLine("  A preview, which may differ from the plan:");
      const [{ counts, mocked }, reasons] = [result.plan, printPlan(result)];
      const preview = mocked.length > 0 ? "preview with mock outputs" : "preview";
      // As in a pull request, only the real plan can fail a policy, since a preview's inputs may be old or mocked.
      return { counts, status: [deferred(result), preview, ...reasons].join("; "), passed: true };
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
      return printLine(`Taking ${event.root} as the repository's root.`);
    case "planning":
      return printLine(`Planning ${event.stack.id}`);
    case "listing":
      return printLine(`Listing the targets of ${event.stack.id}`);
    case "reading-outputs":
      return printLine(
        `  Reading the ${event.stack.links.listsWorkspaces ? "workspaces" : "outputs"} of ${event.stack.id}`,
      );
    case "notice":
      return printLine(`  ${event.line}`);
    case "running": {
      const names = secretVariables(event.stack.settings).join(", ");
      if (names !== "") printLine(`  A worker sets these from secrets; here your own environment does: ${names}`);
      return printNotes(event.stack.tooling.notes);
    }
    case "run-failed":
      printProblems(event.problems);
      return printDetails(event.details);
  }
}

/** Prints a dry run's events as they come, and a table at the end. */
export class DryRunView {
  readonly #rows: (TableRow & Row)[] = [];

  print(event: DryRunEvent): void {
    if (event.kind === "result") this.#rows.push({ id: event.stack.id, ...printResult(event.result) });
    else printProgress(event);
  }

  /** Gives whether every stack has passed. */
  printTable(): boolean {
    if (this.#rows.length === 0) printLine("There are no stacks here.");
    else process.stdout.write(`\n${countsTable(this.#rows).trimEnd()}\n`);
    return this.#rows.every(({ passed }) => passed);
  }
}
