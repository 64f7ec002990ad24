import type { Command } from "commander";
import { code, moment, printable, some } from "../domain/text/text.ts";
import type { FreezeOptions, OperatorFreeze } from "../protocol/operator-client/freezes.ts";
import { exitWith, inRepository, type JsonOption } from "./shared/command.ts";
import { printJson, printLine, printNotes, printTable, refuse } from "./shared/output.ts";

export function register(program: Command): void {
  program
    .command("freeze [owner/repo]")
    .description("stop applies during an incident, or lift or list such freezes")
    .option("--reason <text>", "freeze, and show this on the pull requests")
    .option("--for <time>", "end by itself after a time such as 2h (default: until lifted)")
    .option("--stacks <globs...>", "only these stacks (default: all)")
    .option("--name <name>", "its name (default: incident)")
    .option("--lift [name]", "lift a freeze")
    .option("--list", "list the freezes that operators have set", false)
    .option("--by <name>", "who the audit log names (default: $USER)")
    .option("--json", "print JSON", false)
    .action(exitWith(runFreeze));
}

async function runFreeze(named: string | undefined, options: FreezeOptions & JsonOption): Promise<number> {
  // No freeze has a slash in its name, so `--lift OWNER/REPO` names the repository.
  if (named === undefined && typeof options.lift === "string" && options.lift.includes("/"))
    return runFreeze(options.lift, { ...options, lift: true });
  const { requestOf, sendRequest } = await import("../protocol/operator-client/freezes.ts");
  const request = requestOf(options);
  if (!request.ok) return refuse(request.problems);
  const trailing = named === undefined ? await trailingRepository(options.stacks ?? []) : undefined;
  if (trailing !== undefined) {
    printNotes([{ summary: `${code(trailing)} is taken as the repository, and not as a stack.`, remedy: "" }]);
    return runFreeze(trailing, { ...options, stacks: options.stacks?.slice(0, -1) });
  }
  return inRepository(named, async (repository) => {
    const reply = await sendRequest(repository, request.value);
    if (!reply.ok) return refuse(reply.problems);
    const { freezes, running } = reply.value;
    printFreezes(repository, freezes, options);
    if (request.value?.kind !== "set") return 0;
    if (running.length > 0) {
      const summary = `An apply that has started goes on: ${some(running)}.`;
      printNotes([{ summary, remedy: "Comment `/cancel` on its pull request to interrupt it." }]);
    }
    return reportReach(repository, request.value, options);
  });
}

/** `--stacks` takes every word after it, and so an `OWNER/REPO` that was typed last. */
async function trailingRepository(words: readonly string[]): Promise<string | undefined> {
  if (words.length < 2) return undefined;
  const { findRepository } = await import("../protocol/operator-client/repository.ts");
  const found = await findRepository(words.at(-1) ?? "");
  return found.ok ? found.value : undefined;
}

function printFreezes(repository: string, freezes: readonly OperatorFreeze[], { json }: JsonOption): void {
  const date = (time: number | null): Date | null => (time === null ? null : new Date(time));
  if (json) return printJson(freezes.map((each) => ({ ...each, from: date(each.from), until: date(each.until) })));
  if (freezes.length === 0) return printLine(`No operator's freeze is on in ${repository}.`);
  const rows = freezes.map(({ name, reason, stacks, from, until }) => [
    name,
    stacks.join(", ") || "all",
    moment(from),
    until === null ? "someone lifts it" : moment(until),
    reason,
  ]);
  printTable([`Freeze in ${printable(repository)}`, "Stacks", "From", "Until", "Reason"], rows);
}

/** The freeze is on by now, whatever this finds. */
async function reportReach(
  repository: string,
  { name, stacks }: { name: string; stacks: string[] },
  { json }: JsonOption,
): Promise<number> {
  const { findReach } = await import("../protocol/operator-client/freeze-scope.ts");
  const reach = await findReach(repository, name, stacks);
  if (!reach.ok) {
    const summary = `The freeze ${code(name)} is on, but Planlock could not check that \`--stacks\` matches any stack.`;
    printNotes([
      { summary, remedy: "Check the spelling, or freeze without `--stacks` to cover them all." },
      ...reach.problems,
    ]);
    return 0;
  }
  const { summary, unmatched } = reach.value;
  (json ? process.stderr : process.stdout).write(`${printable(summary)}\n`);
  return unmatched.length > 0 ? refuse(unmatched) : 0;
}
