import type { Command } from "commander";
import { printable } from "../domain/text/text.ts";
import { exitWith } from "./shared/command.ts";
import { show } from "./shared/output.ts";

export function register(program: Command): void {
  program
    .command("logs <run>")
    .description("print a run's log; a plan's id is that of its run")
    .action(exitWith(runLogs));
}

async function runLogs(run: string): Promise<number> {
  const { readLog } = await import("../protocol/operator-client/runs.ts");
  // A pull request's code writes the log, so it must not be able to drive the operator's terminal.
  return show(await readLog(run), (log) => {
    process.stdout.write(log.replaceAll("\r\n", "\n").replace(/[^\n\t]+/g, printable));
  });
}
