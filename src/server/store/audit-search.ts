import { sql, type RawBuilder } from "kysely";
import type { Database } from "../database/database.ts";
import { after, overlap, through, type Order, type Range } from "./audit-ranges.ts";
import type { StackSet } from "./audit-stacks.ts";

/** Looking one stack up costs about as much as reading this many rows of an index. */
const ROWS_PER_LOOKUP = 4;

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
    const { keys, column, order } = this.#search;
    const firsts = keys.map(
      (key, index) =>
        sql`select ${sql.lit(index)} as id, (select position ${this.#rows(column, key, range)} limit 1) as position`,
    );
    let found: number[] = [];
    for (const first of this.#sorted(await this.#pairs(sql.join(firsts, sql` union all `)))) {
      const open = overlap(range, through(found[limit - 1], order));
      const key = keys[first.id];
      if (key === undefined || first.position < open.low || first.position > open.high) break;
      const more = await this.#ofKey(key, open, limit);
      found = [...new Set([...found, ...more])].toSorted((one, other) => this.#compare(one, other)).slice(0, limit);
    }
    return found;
  }

  /** Matches that are close together are found soonest by reading in order, and the others stack by stack. */
  async #ofKey(key: number, range: Range, limit: number): Promise<number[]> {
    const { column, stacks, order } = this.#search;
    if (stacks === undefined || column === "by_pull")
      return this.#positions(sql`select position ${this.#rows(column, key, range, this.#among("stack"))}`, limit);
    if (stacks.ids.length <= limit) return this.#ofFewStacks(key, stacks.ids, range, limit);
    const edge = sql`select position ${this.#rows(column, key, range)}`;
    const [last] = await this.#positions(edge, 1, stacks.ids.length * ROWS_PER_LOOKUP);
    const window = this.#rows(column, key, overlap(range, through(last, order)), this.#among("stack"));
    const near = await this.#positions(sql`select position ${window}`, limit);
    if (near.length === limit || last === undefined) return near;
    return [...near, ...(await this.#ofManyStacks(key, overlap(range, after(last, order)), limit - near.length))];
  }

  /** Only the stacks whose first matches are earliest in the order can be on the page. */
  async #ofManyStacks(key: number, range: Range, limit: number): Promise<number[]> {
    const { repositoryId, order } = this.#search;
    const firsts = await this.#pairs(sql`
      select id, (select position ${this.#rows("by_stack", key, range, sql`stack = id`)} limit 1) as position
      from audit_stacks where repository_id = ${repositoryId} and ${this.#among("id")}
      and last_position >= ${range.low} and first_position <= ${range.high} ${this.#inOrder} nulls last limit ${limit}`);
    const ids = firsts.map(({ id }) => id);
    return this.#ofFewStacks(key, ids, overlap(range, through(firsts[limit - 1]?.position, order)), limit);
  }

  async #ofFewStacks(key: number, ids: readonly number[], range: Range, limit: number): Promise<number[]> {
    if (ids.length === 0) return [];
    const [ofStack, listed] = [this.#rows("by_stack", key, range, sql`stack = id`), sql.join(ids)];
    // No page reaches past the place where one stack alone would fill it.
    const [full] = await this.#pairs(sql`
      select id, (select position ${ofStack} limit 1 offset ${limit - 1}) as position from audit_stacks
      where repository_id = ${this.#search.repositoryId} and id in (${listed}) ${this.#inOrder} nulls last limit 1`);
    const near = overlap(range, through(full?.position, this.#search.order));
    return this.#positions(sql`select position ${this.#rows("by_stack", key, near, sql`stack in (${listed})`)}`, limit);
  }

  #rows(column: Search["column"] | "by_stack", key: number, { low, high }: Range, also?: RawBuilder<unknown>) {
    const { since, before } = this.#search;
    const conditions = [
      sql`${sql.ref(column)} = ${key} and position between ${low} and ${high}`,
      ...(since === undefined ? [] : [sql`at >= ${since}`]),
      ...(before === undefined ? [] : [sql`at < ${before}`]),
      ...(also === undefined ? [] : [also]),
    ];
    return sql`from audit_index where ${sql.join(conditions, sql` and `)} ${this.#inOrder}`;
  }

  /** The mask is one parameter, however many stacks are in it. */
  #among(column: "stack" | "id"): RawBuilder<unknown> | undefined {
    const { stacks } = this.#search;
    if (stacks === undefined) return undefined;
    const mask = sql`cast(${stacks.mask} as ${sql.raw(this.#database.engine.kind === "postgres" ? "bytea" : "blob")})`;
    return sql`substr(${mask}, cast(${sql.ref(column)} as integer), 1) = ${Buffer.of(1)}`;
  }

  /** PostgreSQL cannot see a subquery's number, so it reads in order even while its statistics expect few rows. */
  async #positions(query: RawBuilder<unknown>, limit: number, offset = 0): Promise<number[]> {
    const limited = sql<{ position: number }>`${query} limit (select cast(${limit} as integer)) offset ${offset}`;
    return (await limited.execute(this.#database.sql)).rows.map(({ position }) => position);
  }

  async #pairs(query: RawBuilder<unknown>): Promise<{ id: number; position: number }[]> {
    const { rows } = await sql<{ id: number; position: number | null }>`${query}`.execute(this.#database.sql);
    return rows.flatMap(({ id, position }) => (position === null ? [] : [{ id, position }]));
  }

  #sorted<Row extends { position: number }>(rows: readonly Row[]): Row[] {
    return rows.toSorted((one, other) => this.#compare(one.position, other.position));
  }

  #compare(one: number, other: number): number {
    return this.#search.order === "newest" ? other - one : one - other;
  }
}
