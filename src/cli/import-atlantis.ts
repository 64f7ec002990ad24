import type { Command } from "commander";
import { exitWith } from "./shared/command.ts";
import { printNotes, show } from "./shared/output.ts";

export function register(program: Command): void {
  program
    .command("import-atlantis [file]")
    .description("print the planlock.yml for an atlantis.yaml; what is not carried over goes to standard error")
    .action(exitWith((file: string | undefined) => runImportAtlantis({ file, cwd: process.cwd() })));
}

async function runImportAtlantis(options: { file?: string; cwd: string }): Promise<number> {
  const { importAtlantis } = await import("../discovery/atlantis/import.ts");
  return show(await importAtlantis(options), ({ config, notes }) => {
    process.stdout.write(config);
    printNotes(notes);
  });
}
