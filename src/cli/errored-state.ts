import type { Command } from "commander";
import { exitWith } from "./shared/command.ts";
import { printLine, show } from "./shared/output.ts";

export function register(program: Command): void {
  program
    .command("errored-state <run> <file>")
    .description("save the state that an apply could not write to its backend")
    .action(exitWith(runErroredState));
}

async function runErroredState(run: string, file: string): Promise<number> {
  const { saveErroredState } = await import("../protocol/operator-client/runs.ts");
  return show(await saveErroredState(run, file), () =>
    printLine(`Saved ${file}. It holds secrets in clear: push it with \`state push\`, then delete it.`),
  );
}
