import { sql } from "kysely";
import type { PageCursor } from "../../protocol/operator-api/replies.ts";
import type { Database } from "../database/database.ts";
import { linesOf, type StoredLine } from "./audit-lines.ts";

export const PAGE_SIZE = 1000;

/** Of the chain as it is stored, oldest first. */
export interface Page {
  /** Only on the first page. */
  head: string | null;
  lines: StoredLine[];
  next: PageCursor | null;
}

export class TrimmedMeanwhile extends Error {
  override message = "Old entries were removed from the audit log while it was being read. Try again.";
}

function nextAfter(lines: readonly StoredLine[], until: number | undefined): PageCursor | null {
  const after = lines.at(-1)?.position;
  return after === undefined || until === undefined || after === until ? null : { after, until };
}

/** One statement sees one moment, so the head goes with the lines and the end, though nothing is locked. */
export async function firstPage(database: Database, repositoryId: number, size: number): Promise<Page> {
  const lines = linesOf(database, repositoryId);
  const { rows } = await sql<StoredLine & { part: "head" | "end" | "line" }>`
    select 'head' as part, 0 as position, line from audit_heads where repository_id = ${repositoryId}
    union all select 'end', position, '' from ${lines.orderBy("position", "desc").limit(1)} as final
    union all select 'line', position, line from ${lines.orderBy("position").limit(size)} as page
    order by position`.execute(database.sql);
  const [head, end] = [rows.find(({ part }) => part === "head"), rows.find(({ part }) => part === "end")];
  const page = rows.flatMap(({ part, position, line }) => (part === "line" ? [{ position, line }] : []));
  return { head: head?.line ?? null, lines: page, next: nextAfter(page, end?.position) };
}

/** Later pages stop where the log ended at the first. Retention removes from the start, so it shows as a gap. */
export async function laterPage(database: Database, repositoryId: number, { after, until }: PageCursor): Promise<Page> {
  const between = linesOf(database, repositoryId).where((row) => row.between("position", after, until));
  const rows = await between.orderBy("position").limit(PAGE_SIZE).execute();
  if (rows[0] === undefined || rows[0].position > after + 1) throw new TrimmedMeanwhile();
  const lines = rows.filter(({ position }) => position > after);
  return { head: null, lines, next: nextAfter(lines, until) };
}
