import { InvalidArgumentError, type Command } from "commander";
import type { Checked } from "../domain/text/problem.ts";
import type { PastApply } from "../protocol/audit/past-apply.ts";
import type { HistoryQuery } from "../protocol/operator-client/history.ts";
import { withFilters } from "./shared/audit-filters.ts";
import { exitWith, inRepository, upTo, type JsonOption } from "./shared/command.ts";
import { printJson, printLine, printNotes, printTable, refuse, show } from "./shared/output.ts";

type Options = HistoryQuery & JsonOption;

const OUTCOMES = ["running", "applied", "failed", "unknown"] as const satisfies PastApply["outcome"][];
const ROWS_OF_A_TABLE = 50;

export function register(program: Command): void {
  withFilters(program.command("history [stack] [owner/repo]"))
    .description("list the applies of a stack, a glob such as live/** or the whole repository, newest first")
    .option("--outcome <outcomes>", `only these, separated by commas: ${OUTCOMES.join(", ")}`, parseOutcomes)
    .option("--limit <n>", `at most this many; default: ${ROWS_OF_A_TABLE}, and all with --json`, upTo(1_000_000))
    .option("--cursor <cursor>", "go on where an earlier list ended", parseCursor)
    .option("--json", "print a JSON array", false)
    .addHelpText("after", "\nExample: planlock history 'live/prod/**' acme/infra --outcome failed --since 7d")
    .action(exitWith(run));
}

function parseOutcomes(text: string, earlier: string[] = []): string[] {
  const outcomes = text.split(",").map((each) => each.trim().toLowerCase());
  if (outcomes.every((each) => OUTCOMES.some((known) => known === each))) return [...earlier, ...outcomes];
  throw new InvalidArgumentError(`Choose from ${OUTCOMES.join(", ")}.`);
}

function parseCursor(text: string): string {
  if (/^\d{1,15}$/.test(text)) return text;
  throw new InvalidArgumentError("Give the one that an earlier list printed.");
}

/** A stack's id can look like `OWNER/REPO`. A word is a repository only if that one has no stack of the same name. */
async function repositoryNamed(word: string): Promise<Checked<string | undefined>> {
  const { findRepository } = await import("../protocol/operator-client/repository.ts");
  const { readHistory } = await import("../protocol/operator-client/history.ts");
  const known = await findRepository(word);
  if (!known.ok || known.value === undefined) return known;
  const asStack = await readHistory(known.value, { stack: word, limit: 1 });
  return asStack.ok ? { ok: true, value: asStack.value.unknownStack === null ? undefined : known.value } : asStack;
}

async function run(first: string | undefined, second: string | undefined, options: Options): Promise<number> {
  if (first !== undefined && second === undefined) {
    const named = await repositoryNamed(first);
    if (!named.ok) return refuse(named.problems);
    if (named.value !== undefined) return list(named.value, options);
  }
  if (first !== undefined && options.stack !== undefined)
    return refuse([{ summary: "It is not clear which stack is meant.", remedy: "Give STACK or `--stack`, not both." }]);
  return inRepository(second, (repository) =>
    list(repository, first === undefined ? options : { ...options, stack: first }),
  );
}

function row({
  at,
  stack,
  outcome,
  corrected,
  by,
  approvers,
  pull,
  commit,
  counts,
  run: id,
  plan,
}: PastApply): string[] {
  const forgotten = counts?.forget ? `, ${counts.forget} forgotten` : "";
  return [
    at.replace(/\.\d+Z$/, "Z"),
    stack,
    corrected ? `${outcome} (late result)` : outcome,
    by ?? "",
    approvers.join(", "),
    pull === null ? "" : `#${pull}`,
    commit?.slice(0, 7) ?? "",
    counts === null ? "" : `+${counts.add} ~${counts.change} -${counts.destroy}${forgotten}`,
    id,
    plan ?? "",
  ];
}

async function list(repository: string, options: Options): Promise<number> {
  const { damageOf, readHistory } = await import("../protocol/operator-client/history.ts");
  const limit = options.limit ?? (options.json ? undefined : ROWS_OF_A_TABLE);
  return show(await readHistory(repository, { ...options, limit }), (history) => {
    const { applies, next, unknownStack } = history;
    if (unknownStack !== null)
      return refuse([{ summary: unknownStack, remedy: "`planlock stacks`, in a checkout, lists the stacks." }]);
    const header = ["Started", "Stack", "Outcome", "Who", "Approvers", "Pull", "Commit", "Changes", "Run", "Plan"];
    if (options.json) printJson(applies);
    else if (applies.length === 0) printLine("No apply matches.");
    else printTable(header, applies.map(row));
    if (next !== null) printNotes([{ summary: `There are older applies. Add \`--cursor ${next}\`.`, remedy: "" }]);
    return history.damaged === 0 ? 0 : refuse(damageOf(history));
  });
}
