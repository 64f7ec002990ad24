import { statfs } from "node:fs/promises";
import { sql } from "kysely";
import type { DatabaseAddress } from "../../config/environment/database-address.ts";
import { diskRisk, embeddedBytes, whyUnusable } from "../../config/environment/embedded-directory.ts";
import { given } from "../../config/environment/environment.ts";
import { typedCommand } from "../../config/environment/typed-command.ts";
import { code, plural } from "../../domain/text/text.ts";
import type { Database } from "../database/database.ts";
import { DatabaseFault } from "../database/faults.ts";
import { checkRelease, MIGRATIONS } from "../database/migrate.ts";
import { openDatabase } from "../database/open.ts";
import { databaseBytes } from "../database/size.ts";
import { Activity } from "../store/activity.ts";
import { readImportState } from "../upgrade/import-state.ts";
import { failed, failures, passed, reasonOf, unchecked, warning, type Finding } from "./finding.ts";
import { checkPostgres } from "./postgres.ts";
import type { LocalSetup } from "./settings.ts";

const MIB = 1024 * 1024;
const LITTLE_ROOM = 256 * MIB;

export interface DatabaseReport {
  findings: Finding[];
  /** The pool of each run that waits. */
  waiting: string[];
}

function mebibytes(bytes: number): string {
  return `${Math.ceil(bytes / MIB).toLocaleString("en-US")} MiB`;
}

async function checkDirectory(directory: string): Promise<Finding[]> {
  const { bavail, blocks, bsize } = await statfs(directory);
  const [risk, room] = [diskRisk(directory), `Its disk has ${mebibytes(bavail * bsize)} free.`];
  const isTight = blocks > 0 && bavail * bsize < LITTLE_ROOM;
  return [
    isTight ? warning(room, "Make room. Nothing starts while the disk is full.") : passed(room),
    ...(risk === undefined ? [] : [warning(risk.summary, risk.remedy)]),
  ];
}

/** Undefined when the records can be read. */
async function whyUnprepared(database: Database, hasTables: boolean): Promise<Finding | undefined> {
  const start = "A server of this release sees to that as it starts. If one is running, its log says what stops it.";
  if (!hasTables) return warning("It has no tables yet.", start);
  await checkRelease(database);
  const { rows } = await sql`select name from migrations`.execute(database.sql);
  const pending = Object.keys(MIGRATIONS).length - rows.length;
  if (pending > 0) return warning(`It lacks ${plural(pending, "migration")} of this release.`, start);
  if ((await readImportState(database))?.phase !== "copying") return undefined;
  return failed(
    "The import of an earlier release's records is unfinished, and until then no server does any work.",
    "Leave a server running and Redis as it is. The server's log says what stops it; see docs/guides/upgrade.md.",
  );
}

async function inspect(database: Database, address: DatabaseAddress, report: DatabaseReport): Promise<void> {
  const { findings } = report;
  findings.push(passed(`The records are in ${database.engine.location}: ${mebibytes(await databaseBytes(database))}.`));
  const hasTables = (await database.sql.introspection.getTables()).some(({ name }) => name === "records");
  if (address.kind === "embedded") findings.push(...(await checkDirectory(address.directory)));
  else findings.push(...(await checkPostgres(database, hasTables)));
  const unprepared = await whyUnprepared(database, hasTables);
  findings.push(unprepared ?? passed("It has every migration, and no unfinished import."));
  if (address.kind === "postgres") await database.engine.checkDisk();
  if (unprepared !== undefined) return;
  const runs = await new Activity(database).runs(Date.now());
  report.waiting = runs.filter(({ phase }) => phase !== "running").map(({ pool }) => pool);
}

function whyNotThere(directory: string, { environment }: LocalSetup): Finding[] {
  const unusable = whyUnusable(directory);
  if (unusable !== undefined) return failures([unusable]);
  if (embeddedBytes(directory) > 0) return [];
  const remedy =
    given(environment, "DATABASE_URL") === undefined
      ? `${code(typedCommand("start"))} creates it. \`planlock server\` needs \`DATABASE_URL\`: see docs/guides/upgrade.md.`
      : "A server creates it as it starts. If one has run, correct `DATABASE_URL`.";
  return [failed(`There is no database in ${code(directory)}.`, remedy)];
}

function fromWorker({ environment }: LocalSetup): Finding {
  if (given(environment, "DATABASE_URL") === undefined)
    return unchecked("A worker has no way to the database.", "Run this with a server's settings.");
  return warning("This worker has `DATABASE_URL`, which it does not use.", "Give it to the servers alone.");
}

/** It creates no database and no table, changes no row, and works beside a running server. */
export async function checkDatabase(setup: LocalSetup): Promise<DatabaseReport> {
  if (setup.role === "worker") return { findings: [fromWorker(setup)], waiting: [] };
  const address = setup.settings.database;
  const report = { findings: address.kind === "embedded" ? whyNotThere(address.directory, setup) : [], waiting: [] };
  if (report.findings.length > 0) return report;
  try {
    const database = await openDatabase(address, { readOnly: true });
    await inspect(database, address, report).finally(() => database.close());
  } catch (error) {
    const place = address.kind === "postgres" ? address.location : code(address.directory);
    const [cause, remedy] =
      error instanceof DatabaseFault
        ? [error.message.slice(0, -error.remedy.length - 1), error.remedy]
        : [reasonOf(error), "Give Planlock a database of its own, and run the same release as the servers."];
    report.findings.push(failed(`${place}: ${cause}`, remedy));
  }
  return report;
}
