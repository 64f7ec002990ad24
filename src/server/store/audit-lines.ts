import { AuditEntry } from "../../protocol/audit/chain.ts";
import { parseJson } from "../../protocol/json.ts";
import { inBatches, type Database } from "../database/database.ts";

export interface StoredLine {
  position: number;
  line: string;
}

export function linesOf({ sql }: Database, repositoryId: number) {
  return sql.selectFrom("audit_entries").select(["position", "line"]).where("repository_id", "=", repositoryId);
}

/** The entries at these positions. A line that cannot be read gives undefined, and one that is gone is left out. */
export async function entriesAt(
  database: Database,
  repositoryId: number,
  positions: readonly number[],
): Promise<Map<number, AuditEntry | undefined>> {
  const entries = new Map<number, AuditEntry | undefined>();
  for (const batch of inBatches([...new Set(positions)])) {
    const rows = await linesOf(database, repositoryId).where("position", "in", batch).execute();
    for (const { position, line } of rows) entries.set(position, parseJson(AuditEntry, line));
  }
  return entries;
}
