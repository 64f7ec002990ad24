import type { Command } from "commander";
import { exitWith, type JsonOption } from "./shared/command.ts";
import { printJson, printLine, printNotes, refuse, show } from "./shared/output.ts";

export function register(program: Command): void {
  program
    .command("stacks")
    .description("list the stacks under the current directory")
    .option("--json", "print JSON", false)
    .action(exitWith(({ json }: JsonOption) => runStacks({ json, cwd: process.cwd() })));
}

export async function runStacks({ json, cwd }: { json?: boolean; cwd: string }): Promise<number> {
  const { listStacks } = await import("../discovery/local/list-stacks.ts");
  return show(await listStacks(cwd), ({ stacks, notes, problems }) => {
    if (json) printJson(stacks);
    else for (const { id } of stacks) printLine(id);
    if (!json && stacks.length === 0) {
      process.stderr.write(
        "There are no stacks here. A stack is a directory with a `backend` or `cloud` block, or a terragrunt.hcl.\n",
      );
    }
    printNotes(notes);
    return problems.length > 0 ? refuse(problems) : 0;
  });
}
