import { sql } from "kysely";
import type { Database } from "./database.ts";

/**
 * For reads that want the first few rows of a long stretch of an index. When PostgreSQL expects that stretch to be
 * short, as after an import or for a value that its sample missed, it would fetch and sort all of it. This takes no lock.
 */
export function inIndexOrder<Result>(database: Database, read: (inside: Database) => Promise<Result>): Promise<Result> {
  if (database.engine.kind !== "postgres" || database.sql.isTransaction) return read(database);
  return database.transaction(async (inside) => {
    await sql`select set_config('enable_bitmapscan', 'off', true), set_config('enable_seqscan', 'off', true),
      set_config('max_parallel_workers_per_gather', '0', true), set_config('jit', 'off', true)`.execute(inside.sql);
    return read(inside);
  });
}
