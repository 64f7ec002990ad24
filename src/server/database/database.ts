import type { EventEmitter } from "node:events";
import type { Kysely, RawBuilder } from "kysely";
import { z } from "zod";
import type { DatabaseFault } from "./faults.ts";
import type { Tables } from "./tables.ts";
import { Turns } from "./turns.ts";

/** `fault` is what a caller is about to get. `disconnected` is also said of a connection that nobody was using. */
export type EngineEvents = EventEmitter<{ fault: [DatabaseFault]; disconnected: [] }>;

/** All that differs between PostgreSQL and the embedded database, once they are open. */
export interface Engine {
  kind: "postgres" | "embedded";
  /** For messages. It holds no password. */
  location: string;
  sql: Kysely<Tables>;
  /** On the same connections, with no time limit on a statement or on a transaction's pauses. */
  unhurriedSql: Kysely<Tables>;
  events: EngineEvents;
  /** The time in milliseconds. Leases go by it, as it is the one clock that all servers share. */
  now: RawBuilder<number>;
  /** Waits until no other transaction has this name, and keeps it until `sql`'s transaction ends. */
  lock(sql: Kysely<Tables>, name: string): Promise<void>;
  /** Throws a `DatabaseFault` when the disk is nearly full, though small writes may still fit. It syncs nothing. */
  checkDisk(): Promise<void>;
  close(): Promise<void>;
}

/** PostgreSQL has rolled back one of two transactions that waited for each other's rows. */
const Deadlock = z.object({ code: z.literal("40P01") });
const TRIES_AFTER_DEADLOCKS = 4;

/** Few enough for both engines' limits on a statement's parameters. */
const ROWS_PER_STATEMENT = 500;

export function inBatches<Row>(rows: readonly Row[]): Row[][] {
  return Array.from({ length: Math.ceil(rows.length / ROWS_PER_STATEMENT) }, (_, index) =>
    rows.slice(index * ROWS_PER_STATEMENT, (index + 1) * ROWS_PER_STATEMENT),
  );
}

/** The database, or one transaction in it. */
export class Database {
  readonly engine: Engine;
  readonly sql: Kysely<Tables>;
  readonly #turns: Turns;

  constructor(engine: Engine, sql = engine.sql, turns = new Turns()) {
    this.engine = engine;
    this.sql = sql;
    this.#turns = turns;
  }

  get now(): RawBuilder<number> {
    return this.engine.now;
  }

  /** For work that grows with the database, such as a migration or a backup. Its transactions are never run twice. */
  get unhurried(): Database {
    return this.sql.isTransaction ? this : new Database(this.engine, this.engine.unhurriedSql);
  }

  /**
   * Stores all of `work`'s writes or none. Inside a transaction, it joins that one. `work` may wait for nothing but the
   * `Database` that it is given, because the embedded database runs nothing else meanwhile. After a deadlock it is run
   * again.
   */
  async transaction<Result>(work: (inside: Database) => Promise<Result>): Promise<Result> {
    if (this.sql.isTransaction) return work(this);
    for (let tries = this.sql === this.engine.sql ? TRIES_AFTER_DEADLOCKS : 1; ; tries--) {
      try {
        return await this.sql.transaction().execute((sql) => work(new Database(this.engine, sql, this.#turns)));
      } catch (error) {
        if (tries === 1 || !Deadlock.safeParse(error).success) throw error;
      }
    }
  }

  /** A transaction that takes turns with the others of its name, on every server. */
  exclusive<Result>(name: string, work: (inside: Database) => Promise<Result>): Promise<Result> {
    const locked = (): Promise<Result> =>
      this.transaction(async (inside) => {
        await this.engine.lock(inside.sql, name);
        return work(inside);
      });
    return this.sql.isTransaction ? locked() : this.#turns.take(name, locked);
  }

  close(): Promise<void> {
    return this.engine.close();
  }
}
