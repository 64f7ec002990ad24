import { sql, type RawBuilder } from "kysely";
import { inBatches, type Database } from "../database/database.ts";
import { removeRows } from "./busy-rows.ts";

export interface WorkingValue {
  name: string;
  value: string;
  /** By the clock of the server that wrote it. */
  writtenAt: number;
}

/**
 * Small values that servers leave for each other, such as leases and what was lately read of GitHub. Each has a name
 * within a scope. One that has expired is absent from then on, and its row is removed later.
 */
export class WorkingData {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async get(scope: string, name: string): Promise<string | undefined> {
    return (await this.#live().where("scope", "=", scope).where("name", "=", name).executeTakeFirst())?.value;
  }

  /** Those of `names` that are there. */
  async present(scope: string, names: readonly string[]): Promise<string[]> {
    const found: string[] = [];
    for (const batch of inBatches(names)) {
      const rows = await this.#live().where("scope", "=", scope).where("name", "in", batch).execute();
      found.push(...rows.map(({ name }) => name));
    }
    return found;
  }

  /** Oldest first. */
  all(...scopes: string[]): Promise<WorkingValue[]> {
    return this.#live().where("scope", "in", scopes).orderBy("written_at").orderBy("name").execute();
  }

  /** Without `keepMs` it stays until it is removed. */
  async set(scope: string, name: string, value: string, keepMs?: number): Promise<void> {
    await this.#put(scope, name, value, keepMs, keepMs === undefined ? sql`working_data.value <> ${value}` : sql`true`);
  }

  /** Only if it is absent. Of several callers, one gets true. */
  add(scope: string, name: string, value: string, keepMs: number): Promise<boolean> {
    return this.#put(scope, name, value, keepMs, sql`working_data.expires_at <= ${this.#database.now}`);
  }

  /** Only while its value begins with `prefix`. Without `keepMs` it expires when it would have. */
  async replace(scope: string, name: string, prefix: string, value: string, keepMs?: number): Promise<void> {
    await this.#database.sql
      .updateTable("working_data")
      .set({ value, ...(keepMs !== undefined && { expires_at: this.#after(keepMs) }) })
      .where("scope", "=", scope)
      .where("name", "=", name)
      .where(sql`substr(value, 1, ${sql.lit(prefix.length)})`, "=", prefix)
      .execute();
  }

  /** With `value`, only while it has that one. */
  async remove(scope: string, name: string, value?: string): Promise<void> {
    const named = this.#database.sql.deleteFrom("working_data").where("scope", "=", scope).where("name", "=", name);
    await (value === undefined ? named : named.where("value", "=", value)).execute();
  }

  async clear(scope: string): Promise<void> {
    await this.#database.sql.deleteFrom("working_data").where("scope", "=", scope).execute();
  }

  prune(): Promise<void> {
    return removeRows(this.#database, "working_data", ["scope", "name"], sql`expires_at <= ${this.#database.now}`);
  }

  #live() {
    return this.#database.sql
      .selectFrom("working_data")
      .select(["name", "value", "written_at as writtenAt"])
      .where((row) => row.or([row("expires_at", "is", null), row("expires_at", ">", this.#database.now)]));
  }

  #after(keepMs: number): RawBuilder<number> {
    return sql<number>`${this.#database.now} + ${Math.ceil(keepMs)}`;
  }

  async #put(
    scope: string,
    name: string,
    value: string,
    keepMs: number | undefined,
    mayOverwrite: RawBuilder<boolean>,
  ): Promise<boolean> {
    const written = { value, written_at: Date.now(), expires_at: keepMs === undefined ? null : this.#after(keepMs) };
    const { numInsertedOrUpdatedRows } = await this.#database.sql
      .insertInto("working_data")
      .values({ scope, name, ...written })
      .onConflict((conflict) => conflict.columns(["scope", "name"]).doUpdateSet(written).where(mayOverwrite))
      .executeTakeFirstOrThrow();
    return numInsertedOrUpdatedRows === 1n;
  }
}
