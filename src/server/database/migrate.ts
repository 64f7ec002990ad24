import { Migrator, sql, type Migration } from "kysely";
import type { Database } from "./database.ts";
import { DatabaseFault } from "./faults.ts";
import * as records from "./migrations/001-records.ts";
import * as audit from "./migrations/002-audit.ts";
import * as blobs from "./migrations/003-blobs.ts";
import * as imported from "./migrations/004-import.ts";
import * as restore from "./migrations/005-restore.ts";

/** In order. The names are stored, and a migration that has been released is never changed. */
export const MIGRATIONS: Record<string, Migration> = {
  "001-records": records,
  "002-audit": audit,
  "003-blobs": blobs,
  "004-import": imported,
  "005-restore": restore,
};

/** Throws if a later release has migrated the database. This one would misread its rows, or write ones that it does. */
export async function checkRelease(database: Database): Promise<void> {
  const { rows } = await sql<{ name: string }>`select name from migrations order by name`.execute(database.sql);
  const unknown = rows.find(({ name }) => !Object.hasOwn(MIGRATIONS, name));
  if (unknown !== undefined) throw new DatabaseFault("newer", `it has the migration ${unknown.name}`);
}

/** Brings the tables up to date in one transaction. Servers that start together take turns. */
export async function migrate(database: Database): Promise<void> {
  // Unlike the migrations, this gives up on a database that hangs.
  await sql`select 1`.execute(database.sql);
  const provider = { getMigrations: async () => MIGRATIONS };
  const tables = { migrationTableName: "migrations", migrationLockTableName: "migration_lock" };
  const { error } = await new Migrator({ db: database.unhurried.sql, provider, ...tables }).migrateToLatest();
  if (error === undefined) return;
  // The library calls a migration that it does not know corrupted.
  const refusal: unknown = await checkRelease(database).catch((thrown: unknown) => thrown);
  throw refusal instanceof DatabaseFault && refusal.kind === "newer" ? refusal : error;
}
