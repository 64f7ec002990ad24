import type { Command } from "commander";
import { moment, plural } from "../domain/text/text.ts";
import { configuredDatabase } from "./backup.ts";
import { exitWith } from "./shared/command.ts";
import { printLine, refuse, show } from "./shared/output.ts";
import { withStopSignal } from "./shared/signals.ts";

export function register(program: Command): void {
  program
    .command("restore <file>")
    .description("put a backup into the database (DATABASE_URL, or that of `start`), while no server runs")
    .option("--replace", "also if the database has records, which are lost", false)
    .action(exitWith(runRestore));
}

async function runRestore(file: string, { replace }: { replace: boolean }): Promise<number> {
  const address = await configuredDatabase();
  if (!address.ok) return refuse(address.problems);
  const { restore } = await import("../server/backup/restore.ts");
  const restored = await withStopSignal((signal) =>
    restore(address.value, file, { replace, signal }).catch((error: unknown) => {
      throw signal.aborted ? new Error("The restore was interrupted. The database is as it was.") : error;
    }),
  );
  return show(restored, ({ location, header, rows, liveTokens }) => {
    printLine(`Restored the backup of ${moment(Date.parse(header.takenAt))} to ${location}: ${plural(rows, "row")}.`);
    printLine(
      "Start the servers. They repair the holds from GitHub. Set again any freeze that is newer than the backup.",
    );
    if (liveTokens.length === 0) return;
    printLine(`These worker tokens are valid: ${liveTokens.map(({ id, pool }) => `${id} (${pool})`).join(", ")}.`);
    printLine(
      "Servers take later tokens and revocations from Redis. If that is lost too, revoke again any of these that you " +
        "had revoked, and replace any token that is not among them.",
    );
  });
}
