import { Migrator, sql, type Migration } from "kysely";
import type { Database } from "./database.ts";
import { DatabaseFault } from "./faults.ts";
import * as records from "./migrations/001-records.ts";
import * as audit from "./migrations/002-audit.ts";
import * as blobs from "./migrations/003-blobs.ts";
import * as imported from "./migrations/004-import.ts";
import * as restore from "./migrations/005-restore.ts";
import * as workerTokens from "./migrations/006-worker-tokens.ts";
import * as signingKeys from "./migrations/007-signing-keys.ts";
import * as enginePins from "./migrations/008-engine-pins.ts";

/** In order. The names are stored, and a migration that has been released is never changed. */
export const MIGRATIONS: Record<string, Migration> = {
  "001-records": records,
  "002-audit": audit,
  "003-blobs": blobs,
  "004-import": imported,
  "005-restore": restore,
  "006-worker-tokens": workerTokens,
  "007-signing-keys": signingKeys,
  "008-engine-pins": enginePins,
};

/**
 * Gives how many migrations are still to do. It throws if a later release has migrated the database, since this one
 * would misread its rows.
 */
export async function checkRelease(database: Database): Promise<number> {
  const { rows } = await sql<{ name: string }>`select name from migrations order by name`.execute(database.sql);
  const unknown = rows.find(({ name }) => !Object.hasOwn(MIGRATIONS, name));
  if (unknown !== undefined) throw new DatabaseFault("newer", `it has the migration ${unknown.name}`);
  return Object.keys(MIGRATIONS).length - rows.length;
}

/** Unless it is told the schema, the library takes another schema's `migrations` table for ours. */
async function ownSchema({ engine, sql: queries }: Database): Promise<{ migrationTableSchema?: string }> {
  if (engine.kind !== "postgres") return {};
  const { rows } = await sql<{ name: string | null }>`select current_schema() as name`.execute(queries);
  return rows[0]?.name ? { migrationTableSchema: rows[0].name } : {};
}

/**
 * Brings the tables up to date in one transaction, which has no time limit. Servers that start together take turns. A
 * start with nothing to do takes no lock, so it cannot hang on one.
 */
export async function migrate(database: Database): Promise<void> {
  const left = await checkRelease(database).catch((error: unknown) => {
    // Any other error says that there is no table yet.
    if (error instanceof DatabaseFault) throw error;
  });
  if (left === 0) return;
  const { error } = await new Migrator({
    db: database.unhurried.sql,
    provider: { getMigrations: async () => MIGRATIONS },
    migrationTableName: "migrations",
    migrationLockTableName: "migration_lock",
    ...(await ownSchema(database)),
  }).migrateToLatest();
  if (error !== undefined) throw error;
}
