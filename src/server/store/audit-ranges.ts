import type { Filter } from "../../domain/audit/audit-filter.ts";
import type { Database } from "../database/database.ts";
import { POSITIONS_PER_BLOCK } from "./audit-keys.ts";

export type Order = "newest" | "oldest";

/** Positions, with both ends included. */
export interface Range {
  low: number;
  high: number;
}

export const EVERYWHERE: Range = { low: 0, high: Number.MAX_SAFE_INTEGER };

export function overlap(one: Range, other: Range): Range {
  return { low: Math.max(one.low, other.low), high: Math.min(one.high, other.high) };
}

/** What comes after `position` in that order. */
export function after(position: number | undefined, order: Order): Range {
  if (position === undefined) return EVERYWHERE;
  return order === "newest" ? { ...EVERYWHERE, high: position - 1 } : { ...EVERYWHERE, low: position + 1 };
}

/** What comes before `position` in that order, and itself. */
export function through(position: number | undefined, order: Order): Range {
  if (position === undefined) return EVERYWHERE;
  return order === "newest" ? { ...EVERYWHERE, low: position } : { ...EVERYWHERE, high: position };
}

/** Where entries of that time can be, in rising order. It is one range, unless a server's clock was far off. */
export async function rangesOfTime(
  { sql }: Database,
  repositoryId: number,
  { since, before }: Pick<Filter, "since" | "before">,
): Promise<Range[]> {
  if (since === undefined && before === undefined) return [EVERYWHERE];
  const blocks = await sql
    .selectFrom("audit_times")
    .select("block")
    .where("repository_id", "=", repositoryId)
    .where("latest", ">=", since ?? -Number.MAX_SAFE_INTEGER)
    .where("earliest", "<", before ?? Number.MAX_SAFE_INTEGER)
    .orderBy("block")
    .execute();
  const ranges: Range[] = [];
  for (const { block } of blocks) {
    const [low, high] = [block * POSITIONS_PER_BLOCK, (block + 1) * POSITIONS_PER_BLOCK - 1];
    const last = ranges.at(-1);
    if (last?.high === low - 1) last.high = high;
    else ranges.push({ low, high });
  }
  return ranges;
}
