import { AuditEvent } from "../../domain/audit/audit.ts";
import type { ApplyFilter, AuditFilter, Filter } from "../../domain/audit/audit-filter.ts";
import type { AuditEntry, ChainKeys } from "../../protocol/audit/chain.ts";
import { pastApply, type PastApply } from "../../protocol/audit/past-apply.ts";
import type { Database } from "../database/database.ts";
import { appliesAt, positionOfApply } from "./audit-applies.ts";
import { keyOf, type Topic } from "./audit-keys.ts";
import { entriesAt, entryOf, linesAt, linesOf } from "./audit-lines.ts";
import { after, EVERYWHERE, overlap, rangesOfTime, type Order } from "./audit-ranges.ts";
import { IndexSearch } from "./audit-search.ts";
import { chooseStacks, type NoStack } from "./audit-stacks.ts";

const MAX_UNREADABLE_COUNTED = 1000;
/** An apply stays under these, so a result that comes during a search cannot hide it. */
const ANY_OUTCOME: Topic[] = ["apply-started", "result without a start"];

/** `cursor` is an earlier page's `next`. It is a position, so entries that come or go meanwhile shift no page. */
export interface Paging {
  limit: number;
  cursor?: number | undefined;
  order?: Order | undefined;
}

interface Page {
  next: number | null;
  /** Why the filter's stack chose nothing. */
  noStack?: NoStack;
}

function pageOf(positions: readonly number[], limit: number): Page & { positions: number[] } {
  return {
    positions: positions.slice(0, limit),
    next: positions.length > limit ? (positions[limit - 1] ?? null) : null,
  };
}

/** Answers filters, newest first by default. The index only finds lines: all that is shown is read from them. */
export class AuditHistory {
  readonly #database: Database;
  readonly #keys: ChainKeys;

  constructor(database: Database, keys: ChainKeys) {
    this.#database = database;
    this.#keys = keys;
  }

  /** A line that cannot be read might match any filter, so a filter's first page counts all of those. */
  async entries(
    repositoryId: number,
    filter: AuditFilter,
    paging: Paging,
  ): Promise<Page & { entries: AuditEntry[]; unreadable: number }> {
    const isFiltered = Object.values(filter).some((value) => value !== undefined);
    const { positions, ...page } = isFiltered
      ? await this.#find(repositoryId, filter.kind ?? AuditEvent.shape.kind.options, filter, paging)
      : await this.#all(repositoryId, paging);
    const read = await entriesAt(this.#database, repositoryId, positions);
    const entries = positions.flatMap((position) => read.get(position) ?? []);
    const elsewhere =
      isFiltered && paging.cursor === undefined
        ? (await this.#find(repositoryId, ["unreadable"], {}, { limit: MAX_UNREADABLE_COUNTED })).positions.length
        : 0;
    return { ...page, entries, unreadable: read.size - entries.length + elsewhere };
  }

  async applies(
    repositoryId: number,
    filter: ApplyFilter,
    paging: Paging,
  ): Promise<Page & { applies: PastApply[]; damaged: number }> {
    const topics = filter.outcome?.map((outcome) => `outcome ${outcome}` as const) ?? ANY_OUTCOME;
    const { positions, ...page } = await this.#find(repositoryId, topics, filter, paging);
    const read = await this.#appliesAt(repositoryId, positions);
    const intact = read.filter((apply) => apply !== undefined);
    // A result may have come since the search.
    const applies = intact.filter(({ outcome }) => filter.outcome?.includes(outcome) ?? true);
    return { ...page, applies, damaged: read.length - intact.length };
  }

  /** By the id of its run or its plan. */
  async apply(repositoryId: number, id: string): Promise<PastApply | undefined> {
    const position = await positionOfApply(this.#database, repositoryId, id);
    return position === undefined ? undefined : (await this.#appliesAt(repositoryId, [position]))[0];
  }

  /** Undefined stands for one whose entry is gone, cannot be read, or has a wrong signature. */
  async #appliesAt(repositoryId: number, positions: readonly number[]): Promise<(PastApply | undefined)[]> {
    const rows = await appliesAt(this.#database, repositoryId, positions);
    const ends = rows.flatMap(({ position, last_position }) => [position, last_position]);
    const lines = await linesAt(this.#database, repositoryId, ends);
    const intact = (position: number): AuditEntry | undefined => {
      const line = lines.get(position) ?? "";
      const entry = entryOf(line);
      return entry && this.#keys.check(line, entry.key) !== "invalid" ? entry : undefined;
    };
    return rows.map(({ position, last_position, results }) => {
      const [first, latest] = [intact(position), intact(last_position)];
      return first && latest && first.runId === latest.runId ? pastApply(first, latest, results) : undefined;
    });
  }

  async #all(repositoryId: number, { limit, cursor, order = "newest" }: Paging): Promise<ReturnType<typeof pageOf>> {
    const { low, high } = after(cursor, order);
    const all = linesOf(this.#database, repositoryId).clearSelect().select("position");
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

  async #find(
    repositoryId: number,
    topics: readonly Topic[],
    { stack, person, pull, since, before }: Filter,
    { limit, cursor, order = "newest" }: Paging,
  ): Promise<ReturnType<typeof pageOf>> {
    const stacks = stack === undefined ? undefined : await chooseStacks(this.#database, repositoryId, stack);
    if (stacks !== undefined && "why" in stacks) return { positions: [], next: null, noStack: stacks };
    const keys = [...new Set(topics)].map((topic) => keyOf(repositoryId, topic, person, pull));
    const column = pull === undefined ? "by_kind" : "by_pull";
    const search = new IndexSearch(this.#database, { repositoryId, keys, column, stacks, since, before, order });
    const bounds = overlap(after(cursor, order), stacks?.range ?? EVERYWHERE);
    const times = await rangesOfTime(this.#database, repositoryId, { since, before });
    const found: number[] = [];
    for (const time of order === "newest" ? times.toReversed() : times) {
      const range = overlap(time, bounds);
      if (range.low <= range.high && found.length <= limit)
        found.push(...(await search.find(range, limit + 1 - found.length)));
    }
    return pageOf(found, limit);
  }
}
