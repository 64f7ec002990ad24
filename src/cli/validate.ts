import type { Command } from "commander";
import { exitWith } from "./shared/command.ts";
import { printLine, printNotes, show } from "./shared/output.ts";

export function register(program: Command): void {
  program
    .command("validate [file]")
    .description("check a planlock.yml")
    .action(exitWith((file: string | undefined) => runValidate({ file, cwd: process.cwd() })));
}

export async function runValidate({ file, cwd }: { file?: string; cwd: string }): Promise<number> {
  const { validateFile, validateRepository } = await import("../discovery/local/validate.ts");
  return show(await (file === undefined ? validateRepository(cwd) : validateFile(file, cwd)), ({ summary, notes }) => {
    printNotes(notes);
    printLine(summary);
  });
}
