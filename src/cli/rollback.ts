import type { Command } from "commander";
import { exitWith, inRepository, type JsonOption } from "./shared/command.ts";
import { printJson, printLine, refuse } from "./shared/output.ts";

interface RollbackOptions extends JsonOption {
  to?: string;
  dryRun: boolean;
}

export function register(program: Command): void {
  program
    .command("rollback <stack> [owner/repo]")
    .description("open a pull request, as you, that restores a stack's previous applied version")
    .option("--to <version>", "go back to what this plan or pull request applied")
    .option("--dry-run", "only show what it would change", false)
    .option("--json", "print JSON", false)
    .action(
      exitWith((stack: string, named: string | undefined, options: RollbackOptions) =>
        inRepository(named, (repository) => runRollback(repository, stack, options)),
      ),
    );
}

async function runRollback(repository: string, stack: string, options: RollbackOptions): Promise<number> {
  const { prepare, propose } = await import("../rollback/rollback.ts");
  const { rollbackSections } = await import("../rollback/description.ts");
  const prepared = await prepare(repository, { stack, to: options.to, cwd: process.cwd() });
  if (!prepared.ok) return refuse(prepared.problems);
  const { rollback, restoration, branch } = prepared.value;
  const say = (line: string): void => {
    if (!options.json) printLine(line);
  };
  for (const [heading, lines] of rollbackSections(rollback, restoration)) {
    for (const line of [heading, ...lines.map((each) => `  ${each}`)]) say(line);
  }
  const pull = options.dryRun ? undefined : await propose(prepared.value);
  if (pull?.ok === false) return refuse(pull.problems);
  say(
    pull === undefined
      ? `Nothing was pushed. \`git diff ${rollback.tip.slice(0, 12)} ${restoration.tree.slice(0, 12)}\` shows the change.`
      : `The pull request is ${pull.value.url}`,
  );
  if (options.json) {
    const { name, current: from, previous: to, code } = rollback;
    printJson({ stack: name, from, to, code, ...restoration, branch, pull: pull?.value ?? null });
  }
  return 0;
}
