import type { Command } from "commander";
import type { DatabaseAddress } from "../config/environment/database-address.ts";
import type { Checked } from "../domain/text/problem.ts";
import { plural } from "../domain/text/text.ts";
import { exitWith } from "./shared/command.ts";
import { printLine, refuse, show } from "./shared/output.ts";
import { withStopSignal } from "./shared/signals.ts";

export function register(program: Command): void {
  program
    .command("backup <file>")
    .description("write the database (DATABASE_URL, or that of `start`) to one file, while servers run")
    .action(exitWith(runBackup));
}

/** As `planlock start` finds it. */
export async function configuredDatabase(): Promise<Checked<DatabaseAddress>> {
  const environment = await (await import("../server/setup/saved-settings.ts")).withEnvFile(process.env);
  if (!environment.ok) return environment;
  return (await import("../config/environment/database-address.ts")).findDatabase(environment.value);
}

async function runBackup(file: string): Promise<number> {
  if (file === "-") return refuse([{ summary: "A backup cannot go to standard output.", remedy: "Name a file." }]);
  const address = await configuredDatabase();
  if (!address.ok) return refuse(address.problems);
  const { backUp } = await import("../server/backup/backup.ts");
  return show(await withStopSignal((signal) => backUp(address.value, file, signal)), ({ location, rows, bytes }) => {
    printLine(`Backed up ${location} to ${file}: ${plural(rows, "row")}, ${(bytes / 1e6).toFixed(1)} MB.`);
    printLine("PLANLOCK_KEY is not in it. Keep that too, in another place.");
  });
}
