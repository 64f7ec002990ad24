import type { SelectQueryBuilder } from "kysely";
import { AuditEntry } from "../../protocol/audit/chain.ts";
import { parseJson } from "../../protocol/json.ts";
import { inBatches, type Database } from "../database/database.ts";
import type { Tables } from "../database/tables.ts";

export interface StoredLine {
  position: number;
  line: string;
}

export function entryOf(line: string): AuditEntry | undefined {
  return parseJson(AuditEntry, line);
}

export function linesOf(
  { sql }: Database,
  repositoryId: number,
): SelectQueryBuilder<Tables, "audit_entries", StoredLine> {
  return sql.selectFrom("audit_entries").select(["position", "line"]).where("repository_id", "=", repositoryId);
}

/** One that is gone is left out. */
export async function linesAt(
  database: Database,
  repositoryId: number,
  positions: readonly number[],
): Promise<Map<number, string>> {
  const lines = new Map<number, string>();
  for (const batch of inBatches([...new Set(positions)])) {
    const rows = await linesOf(database, repositoryId).where("position", "in", batch).execute();
    for (const { position, line } of rows) lines.set(position, line);
  }
  return lines;
}

/** A line that cannot be read gives undefined. */
export async function entriesAt(
  database: Database,
  repositoryId: number,
  positions: readonly number[],
): Promise<Map<number, AuditEntry | undefined>> {
  const lines = await linesAt(database, repositoryId, positions);
  return new Map([...lines].map(([position, line]) => [position, entryOf(line)]));
}
