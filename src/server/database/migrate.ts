import { Migrator, type Migration } from "kysely";
import type { Database } from "./database.ts";
import * as records from "./migrations/001-records.ts";
import * as audit from "./migrations/002-audit.ts";
import * as blobs from "./migrations/003-blobs.ts";
import * as imported from "./migrations/004-import.ts";
import * as restore from "./migrations/005-restore.ts";

/** In order. The names are stored, and a migration that has been released is never changed. */
const MIGRATIONS: Record<string, Migration> = {
  "001-records": records,
  "002-audit": audit,
  "003-blobs": blobs,
  "004-import": imported,
  "005-restore": restore,
};

/** Brings the tables up to date in one transaction. Servers that start together take turns. */
export async function migrate({ sql }: Database): Promise<void> {
  const provider = { getMigrations: async () => MIGRATIONS };
  const tables = { migrationTableName: "migrations", migrationLockTableName: "migration_lock" };
  const { error } = await new Migrator({ db: sql, provider, ...tables }).migrateToLatest();
  if (error !== undefined) throw error;
}
