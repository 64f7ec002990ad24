import { sql } from "kysely";
import type { Database } from "./database.ts";

/** Steady traffic fills this share of the file again soon, so giving it back would only move pages about. */
const SPARE_SHARE = 0.1;
const PAGES_AT_ONCE = 256;

/** Shrinks the embedded database's file after much was removed. PostgreSQL's autovacuum reuses its space unasked. */
export async function releaseFreePages(database: Database): Promise<void> {
  if (database.engine.kind !== "embedded") return;
  const counts = sql<{ free: number; total: number }>`
    select freelist_count as free, page_count as total from pragma_freelist_count, pragma_page_count`;
  for (let before = Infinity; ;) {
    const { free = 0, total = 0 } = (await counts.execute(database.sql)).rows[0] ?? {};
    if (free >= before || free < total * SPARE_SHARE + PAGES_AT_ONCE) return;
    before = free;
    await database.transaction(async (inside) => {
      // The pragma frees a page at each step, and a statement that gives no rows is stepped once.
      for (let page = 0; page < PAGES_AT_ONCE; page++) await sql`pragma incremental_vacuum(1)`.execute(inside.sql);
    });
  }
}
