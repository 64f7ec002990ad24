import { stat, statfs } from "node:fs/promises";
import { sql, type Kysely } from "kysely";
import { DatabaseFault } from "./faults.ts";
import type { Tables } from "./tables.ts";

/** With less room than this the database counts as full. The rest is for the results of applies that are running. */
const RESERVE_BYTES = 16 * 1024 * 1024;

async function freeBytes(path: string): Promise<number> {
  const { bavail, blocks, bsize } = await statfs(path).catch((error: unknown) => {
    throw new DatabaseFault("emptied", error);
  });
  // Some network file systems state no size.
  return blocks === 0 ? Infinity : bavail * bsize;
}

/** The room is what the disk has free, and the pages in the file that hold nothing. */
export async function checkRoom(queries: Kysely<Tables>, path: string): Promise<void> {
  const free = await freeBytes(path);
  if (free >= RESERVE_BYTES) return;
  const { rows } = await sql<{ bytes: number }>`select freelist_count * page_size as bytes
    from pragma_freelist_count, pragma_page_size`.execute(queries);
  const unused = rows[0]?.bytes ?? 0;
  if (free + unused >= RESERVE_BYTES) return;
  // A transaction that did not fit leaves the write-ahead log as large as it had grown.
  const log = await stat(`${path}-wal`).catch(() => ({ size: 0 }));
  if (free + unused + log.size >= RESERVE_BYTES) await sql`pragma wal_checkpoint(truncate)`.execute(queries);
  if ((await freeBytes(path)) + unused < RESERVE_BYTES)
    throw new DatabaseFault("full", `${path} has less than ${RESERVE_BYTES / 1024 / 1024} MiB left`);
}
