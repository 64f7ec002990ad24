import type { Kysely, RawBuilder } from "kysely";
import type { Tables } from "./tables.ts";

/** All that differs between PostgreSQL and the embedded database, once they are open. */
export interface Engine {
  kind: "postgres" | "embedded";
  /** For messages. It holds no password. */
  location: string;
  sql: Kysely<Tables>;
  /** The time in milliseconds. Leases go by it, as it is the one clock that all servers share. */
  now: RawBuilder<number>;
  /** Waits until no other transaction has this name, and keeps it until `sql`'s transaction ends. */
  lock(sql: Kysely<Tables>, name: string): Promise<void>;
}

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

  constructor(engine: Engine, sql = engine.sql) {
    this.engine = engine;
    this.sql = sql;
  }

  get now(): RawBuilder<number> {
    return this.engine.now;
  }

  /**
   * Stores all of `work`'s writes or none. Inside a transaction, it joins that one. `work` may wait for nothing but the
   * `Database` that it is given, because the embedded database runs nothing else meanwhile.
   */
  transaction<Result>(work: (inside: Database) => Promise<Result>): Promise<Result> {
    if (this.sql.isTransaction) return work(this);
    return this.sql.transaction().execute((sql) => work(new Database(this.engine, sql)));
  }

  /** A transaction that takes turns with the others of its name, on every server. */
  exclusive<Result>(name: string, work: (inside: Database) => Promise<Result>): Promise<Result> {
    return this.transaction(async (inside) => {
      await this.engine.lock(inside.sql, name);
      return work(inside);
    });
  }

  close(): Promise<void> {
    return this.engine.sql.destroy();
  }
}
