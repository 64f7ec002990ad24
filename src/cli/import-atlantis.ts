import { importAtlantis } from "../discovery/atlantis/import.ts";
import { printNotes, refuse } from "./problems.ts";

export async function runImportAtlantis(options: { file?: string; cwd: string }): Promise<number> {
  const imported = await importAtlantis(options);
  if (!imported.ok) return refuse(imported.problems);
  process.stdout.write(imported.value.config);
  printNotes(imported.value.notes);
  return 0;
}
