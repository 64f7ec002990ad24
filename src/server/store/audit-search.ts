import { sql, type RawBuilder } from "kysely";
import type { Database } from "../database/database.ts";
import { after, overlap, through, type Order, type Range } from "./audit-ranges.ts";
import type { StackSet } from "./audit-stacks.ts";

/** A list of so few stacks is quicker to test than their mask. */
const LISTED_AT_MOST = 8;

export interface Search {
  repositoryId: number;
  /** One for each kind or outcome that is wanted. The person and the pull request are part of it. */
  keys: readonly number[];
  column: "by_kind" | "by_pull";
  stacks: StackSet | undefined;
  since: number | undefined;
  before: number | undefined;
  order: Order;
}

interface Place {
  key: number;
  id?: number;
  position: number;
}

function listed(keys: readonly number[]): RawBuilder<unknown> {
  const rows = sql.join(keys.map((key) => sql`(cast(${key} as bigint))`));
  return sql`(select column1 as key from (values ${rows}) as given) as keys`;
}

/**
 * Finds positions in `audit_index`. Its work grows with the page and with the number of stacks that are asked for, not
 * with the log, however rare the matches are. Only one pull request's rows are ever read through.
 */
export class IndexSearch {
  readonly #database: Database;
  readonly #search: Search;
  readonly #inOrder: RawBuilder<unknown>;

  constructor(database: Database, search: Search) {
    this.#database = database;
    this.#search = search;
    this.#inOrder = sql.raw(`order by position ${search.order === "newest" ? "desc" : "asc"}`);
  }

  /** The first `limit` matches in the range. */
  async find(range: Range, limit: number): Promise<number[]> {
    const { keys, column, stacks, order } = this.#search;
    if (stacks === undefined || column === "by_pull") return this.#readInOrder(() => range, limit);
    // Matches that are close together are found soonest by reading in order. But once a key has given as many rows as
    // there are stacks, it is cheaper to look each stack up.
    const ends = await this.#places(
      sql`select key, ${this.#nth(column, range, stacks.ids.length)} from ${listed(keys)}`,
    );
    const crowded = ends.map(({ key }) => key);
    const end = ends[0]?.position;
    const window = overlap(range, through(end, order));
    const near = await this.#readInOrder((key) => (crowded.includes(key) ? window : range), limit);
    const rest = overlap(overlap(range, after(end, order)), through(near[limit - 1], order));
    if (end === undefined || rest.low > rest.high) return near;
    const all = [...near, ...(await this.#lookUpStacks(crowded, rest, limit))];
    return [...new Set(all)].toSorted((one, other) => (order === "newest" ? other - one : one - other)).slice(0, limit);
  }

  #readInOrder(rangeOf: (key: number) => Range, limit: number): Promise<number[]> {
    const { keys, column } = this.#search;
    const ofEach = keys.map((key) => {
      const rows = this.#rows(sql`${sql.ref(column)} = ${key} and ${this.#among("stack")}`, rangeOf(key));
      return sql`select position from (select position ${rows} limit ${limit}) as firsts`;
    });
    return this.#positions(sql`${sql.join(ofEach, sql` union all `)} ${this.#inOrder} limit ${limit}`);
  }

  /** Only the stacks whose first matches come first can be on the page, and it ends where one alone would fill it. */
  async #lookUpStacks(keys: readonly number[], range: Range, limit: number): Promise<number[]> {
    const { repositoryId, order } = this.#search;
    const nthOfEach = (nth: number, within: Range, among: RawBuilder<unknown>, most: number): Promise<Place[]> => {
      const stacks = sql`select id from audit_stacks where repository_id = ${repositoryId} and ${among}
        and last_position >= ${within.low} and first_position <= ${within.high}`;
      const position = this.#nth("by_stack", within, nth);
      return this.#places(sql`select key, id, ${position} from (${stacks}) as stacks cross join ${listed(keys)}`, most);
    };
    const firsts = await nthOfEach(1, range, this.#among("id"), limit);
    if (firsts.length === 0) return [];
    const ids = sql.join([...new Set(firsts.map(({ id }) => id))]);
    const likely = overlap(range, through(firsts[limit - 1]?.position, order));
    const [full] = await nthOfEach(limit, likely, sql`id in (${ids})`, 1);
    const chosen = sql`by_stack in (${sql.join(keys)}) and stack in (${ids})`;
    const rows = this.#rows(chosen, overlap(likely, through(full?.position, order)));
    return this.#positions(sql`select position ${rows} limit ${limit}`);
  }

  /** For a query whose rows have a `key`, and with `by_stack` a stack's `id`. */
  #nth(column: "by_kind" | "by_stack", range: Range, nth: number): RawBuilder<unknown> {
    const rows = this.#rows(column === "by_kind" ? sql`by_kind = key` : sql`by_stack = key and stack = id`, range);
    return sql`(select position ${rows} limit 1 offset ${nth - 1}) as position`;
  }

  #rows(chosen: RawBuilder<unknown>, { low, high }: Range): RawBuilder<unknown> {
    const { since, before } = this.#search;
    const conditions = [
      sql`${chosen} and position between ${low} and ${high}`,
      ...(since === undefined ? [] : [sql`at >= ${since}`]),
      ...(before === undefined ? [] : [sql`at < ${before}`]),
    ];
    return sql`from audit_index where ${sql.join(conditions, sql` and `)} ${this.#inOrder}`;
  }

  /** The mask is one parameter, however many stacks are in it. */
  #among(column: "stack" | "id"): RawBuilder<unknown> {
    const { stacks } = this.#search;
    if (stacks === undefined) return sql`true`;
    if (stacks.ids.length <= LISTED_AT_MOST) return sql`${sql.ref(column)} in (${sql.join(stacks.ids)})`;
    const mask = sql`cast(${stacks.mask} as ${sql.raw(this.#database.engine.kind === "postgres" ? "bytea" : "blob")})`;
    return sql`substr(${mask}, cast(${sql.ref(column)} as integer), 1) = ${Buffer.of(1)}`;
  }

  async #positions(query: RawBuilder<unknown>): Promise<number[]> {
    const { rows } = await sql<{ position: number }>`${query}`.execute(this.#database.sql);
    return rows.map(({ position }) => position);
  }

  /** In order, without the rows that have no position. */
  async #places(query: RawBuilder<unknown>, most = this.#search.keys.length): Promise<Place[]> {
    const sorted = sql<
      Omit<Place, "position"> & { position: number | null }
    >`${query} ${this.#inOrder} nulls last limit ${most}`;
    const { rows } = await sorted.execute(this.#database.sql);
    return rows.flatMap(({ position, ...place }) => (position === null ? [] : [{ ...place, position }]));
  }
}
