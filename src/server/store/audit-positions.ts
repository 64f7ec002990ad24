import type { Filter } from "../../domain/audit/audit-filter.ts";
import type { Database } from "../database/database.ts";
import { keyOf, type Topic } from "./audit-keys.ts";
import { linesOf } from "./audit-lines.ts";
import { after, EVERYWHERE, overlap, rangesOfTime, type Order } from "./audit-ranges.ts";
import { IndexSearch } from "./audit-search.ts";
import { chooseStacks, type NoStack } from "./audit-stacks.ts";

/** `cursor` is an earlier page's `next`. It is a position, so entries that come or go meanwhile shift no page. */
export interface Paging {
  limit: number;
  cursor?: number | undefined;
  order?: Order | undefined;
}

export interface Page {
  next: number | null;
  /** Why the filter's stack chose nothing. */
  noStack?: NoStack;
}

type Positions = Page & { positions: number[] };

function pageOf(positions: readonly number[], limit: number): Positions {
  return {
    positions: positions.slice(0, limit),
    next: positions.length > limit ? (positions[limit - 1] ?? null) : null,
  };
}

/** Without the index. */
export async function allPositions(
  database: Database,
  repositoryId: number,
  { limit, cursor, order = "newest" }: Paging,
): Promise<Positions> {
  const { low, high } = after(cursor, order);
  const all = linesOf(database, repositoryId).clearSelect().select("position");
  const rows = await all
    .where((row) => row.between("position", low, high))
    .orderBy("position", order === "newest" ? "desc" : "asc")
    .limit(limit + 1)
    .execute();
  return pageOf(
    rows.map(({ position }) => position),
    limit,
  );
}

export async function findPositions(
  database: Database,
  repositoryId: number,
  topics: readonly Topic[],
  { stack, person, pull, since, before }: Filter,
  { limit, cursor, order = "newest" }: Paging,
): Promise<Positions> {
  const stacks = stack === undefined ? undefined : await chooseStacks(database, repositoryId, stack);
  if (stacks !== undefined && "why" in stacks) return { positions: [], next: null, noStack: stacks };
  const keys = [...new Set(topics)].map((topic) => keyOf(repositoryId, topic, person, pull));
  const column = pull === undefined ? "by_kind" : "by_pull";
  const search = new IndexSearch(database, { repositoryId, keys, column, stacks, since, before, order });
  const bounds = overlap(after(cursor, order), stacks?.range ?? EVERYWHERE);
  const times = await rangesOfTime(database, repositoryId, { since, before });
  const found: number[] = [];
  for (const time of order === "newest" ? times.toReversed() : times) {
    const range = overlap(time, bounds);
    if (range.low <= range.high && found.length <= limit)
      found.push(...(await search.find(range, limit + 1 - found.length)));
  }
  return pageOf(found, limit);
}
