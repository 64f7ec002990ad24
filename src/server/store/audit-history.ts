import { AuditEvent } from "../../domain/audit/audit.ts";
import type { ApplyFilter, AuditFilter } from "../../domain/audit/audit-filter.ts";
import type { AuditEntry, ChainKeys } from "../../protocol/audit/chain.ts";
import { pastApply, type PastApply } from "../../protocol/audit/past-apply.ts";
import type { Database } from "../database/database.ts";
import { inIndexOrder } from "../database/in-index-order.ts";
import { appliesAt, positionOfApply } from "./audit-applies.ts";
import type { Topic } from "./audit-keys.ts";
import { entriesAt, entryOf, linesAt } from "./audit-lines.ts";
import { allPositions, findPositions, type Page, type Paging } from "./audit-positions.ts";

const MAX_UNREADABLE_COUNTED = 1000;
/** An apply stays under these, so a result that comes during a search cannot hide it. */
const ANY_OUTCOME: Topic[] = ["apply-started", "result without a start"];

/** Answers filters, newest first by default. The index only finds lines: all that is shown is read from them. */
export class AuditHistory {
  readonly #database: Database;
  readonly #keys: ChainKeys;

  constructor(database: Database, keys: ChainKeys) {
    this.#database = database;
    this.#keys = keys;
  }

  /** A line that cannot be read might match any filter, so a filter's first page counts all of those. */
  entries(
    repositoryId: number,
    filter: AuditFilter,
    paging: Paging,
  ): Promise<Page & { entries: AuditEntry[]; unreadable: number }> {
    const isFiltered = Object.values(filter).some((value) => value !== undefined);
    return inIndexOrder(this.#database, async (inside) => {
      const { positions, ...page } = isFiltered
        ? await findPositions(inside, repositoryId, filter.kind ?? AuditEvent.shape.kind.options, filter, paging)
        : await allPositions(inside, repositoryId, paging);
      const read = await entriesAt(inside, repositoryId, positions);
      const entries = positions.flatMap((position) => read.get(position) ?? []);
      const elsewhere =
        isFiltered && paging.cursor === undefined
          ? (await findPositions(inside, repositoryId, ["unreadable"], {}, { limit: MAX_UNREADABLE_COUNTED })).positions
          : [];
      return { ...page, entries, unreadable: read.size - entries.length + elsewhere.length };
    });
  }

  applies(
    repositoryId: number,
    filter: ApplyFilter,
    paging: Paging,
  ): Promise<Page & { applies: PastApply[]; damaged: number }> {
    const topics = filter.outcome?.map((outcome) => `outcome ${outcome}` as const) ?? ANY_OUTCOME;
    return inIndexOrder(this.#database, async (inside) => {
      const { positions, ...page } = await findPositions(inside, repositoryId, topics, filter, paging);
      const read = await this.#appliesAt(inside, repositoryId, positions);
      const intact = read.filter((apply) => apply !== undefined);
      // A result may have come since the search.
      const applies = intact.filter(({ outcome }) => filter.outcome?.includes(outcome) ?? true);
      return { ...page, applies, damaged: read.length - intact.length };
    });
  }

  /** By the id of its run or its plan. */
  async apply(repositoryId: number, id: string): Promise<PastApply | undefined> {
    const position = await positionOfApply(this.#database, repositoryId, id);
    return position === undefined ? undefined : (await this.#appliesAt(this.#database, repositoryId, [position]))[0];
  }

  /** Undefined stands for one whose entry is gone, cannot be read, or has a wrong signature. */
  async #appliesAt(
    database: Database,
    repositoryId: number,
    positions: readonly number[],
  ): Promise<(PastApply | undefined)[]> {
    const rows = await appliesAt(database, repositoryId, positions);
    const ends = rows.flatMap(({ position, last_position }) => [position, last_position]);
    const lines = await linesAt(database, repositoryId, ends);
    const intact = (position: number): AuditEntry | undefined => {
      const line = lines.get(position) ?? "";
      const entry = entryOf(line);
      return entry && this.#keys.check(line, entry.key) !== "invalid" ? entry : undefined;
    };
    // Retention may have removed some between the two reads, and then their rows are gone too.
    const kept = lines.size === new Set(ends).size ? rows : await appliesAt(database, repositoryId, positions);
    const isKept = new Set(kept.map(({ position }) => position));
    return rows
      .filter(({ position }) => isKept.has(position))
      .map(({ position, last_position, results }) => {
        const [first, latest] = [intact(position), intact(last_position)];
        return first && latest && first.runId === latest.runId ? pastApply(first, latest, results) : undefined;
      });
  }
}
