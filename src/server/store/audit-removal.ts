import type { Database } from "../database/database.ts";
import { POSITIONS_PER_BLOCK } from "./audit-keys.ts";

// Lines go together with what was derived from them, so call these inside a transaction.

const BY_POSITION = ["audit_entries", "audit_index", "audit_applies"] as const;
type Table = (typeof BY_POSITION)[number] | "audit_stacks" | "audit_times";

function rowsOf({ sql }: Database, repositoryId: number) {
  return (table: Table) => sql.deleteFrom(table).where("repository_id", "=", repositoryId);
}

/** The start of a log, up to and including `position`. */
export async function removeThrough(database: Database, repositoryId: number, position: number): Promise<void> {
  const [from, firstKept] = [rowsOf(database, repositoryId), Math.floor((position + 1) / POSITIONS_PER_BLOCK)];
  for (const table of BY_POSITION) await from(table).where("position", "<=", position).execute();
  await from("audit_stacks").where("last_position", "<=", position).execute();
  await from("audit_times").where("block", "<", firstKept).execute();
}

/** The end of a log, from `position` on. */
export async function removeFrom(database: Database, repositoryId: number, position: number): Promise<void> {
  const [from, firstGone] = [rowsOf(database, repositoryId), Math.ceil(position / POSITIONS_PER_BLOCK)];
  for (const table of BY_POSITION) await from(table).where("position", ">=", position).execute();
  await from("audit_stacks").where("first_position", ">=", position).execute();
  await from("audit_times").where("block", ">=", firstGone).execute();
}
