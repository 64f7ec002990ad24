import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Kysely, PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler, sql } from "kysely";
import pg from "pg";
import type { PostgresAddress } from "../../config/environment/postgres-address.ts";
import type { Engine, EngineEvents } from "./database.ts";
import { driverOf, type Connection } from "./driver.ts";
import { DatabaseFault } from "./faults.ts";
import { connectFault, queryFault } from "./postgres-faults.ts";
import { openPool, type PostgresPool } from "./postgres-pool.ts";
import type { Tables } from "./tables.ts";

const MAX_CONNECTIONS = 10;
/** Kept while idle, so that a server goes on when other clients have taken all the rest. */
const MIN_CONNECTIONS = 2;
const CONNECT_TIMEOUT_MS = 5000;
const CROWDED_RETRY_MS = 100;
const KEEP_ALIVE_MS = 10_000;

interface Limits {
  /** 0 is none. */
  statementMs: number;
  /** A server that hangs inside a transaction keeps the others from its locks for this long. */
  idleMs: number;
}
const PROMPT: Limits = { statementMs: 20_000, idleMs: 15_000 };
const UNHURRIED: Limits = { statementMs: 0, idleMs: 0 };

/**
 * 8 MiB of rows do not fit this `work_mem`, so PostgreSQL puts them in a temporary file. That needs no privilege, and
 * leaves nothing in the log or for a vacuum.
 */
const FILL_TEMPORARY_FILE = sql`set local work_mem = '64kB';
  select count(*) from unnest(array_fill(repeat('x', 8192), array[1024]))`;

/** When PostgreSQL has no more connections to give, the caller waits for one of those that this server has. */
async function connect(source: PostgresPool): Promise<pg.PoolClient> {
  for (const deadline = performance.now() + CONNECT_TIMEOUT_MS; ; await sleep(CROWDED_RETRY_MS)) {
    try {
      return await source.connect();
    } catch (error) {
      const fault = connectFault(error);
      if (fault.kind !== "connections" || source.pool.totalCount === 0 || performance.now() > deadline) throw fault;
    }
  }
}

/**
 * A connection on which anything failed is closed. After a timeout it may still be inside a transaction, and after a
 * failover it leads to a standby.
 */
async function borrow(source: PostgresPool, { statementMs }: Limits, events: EngineEvents): Promise<Connection> {
  const reported = (error: unknown): unknown => {
    if (error instanceof DatabaseFault) events.emit("fault", error);
    return error;
  };
  const client = await connect(source).catch((error: unknown) => Promise.reject(reported(error)));
  let failure: unknown;
  return {
    async query(text, parameters) {
      // Closing the connection rolls its transaction back.
      if (failure !== undefined && text === "rollback") return { rows: [], changed: 0 };
      if (failure !== undefined) throw failure;
      try {
        const statement = { text, values: [...parameters], query_timeout: statementMs };
        // Several statements in one text give a list of results, which nobody reads.
        const result = await client.query(statement);
        return Array.isArray(result) ? { rows: [], changed: 0 } : { rows: result.rows, changed: result.rowCount ?? 0 };
      } catch (error) {
        failure = queryFault(error) ?? error;
        throw reported(failure);
      }
    },
    release: () => client.release(failure !== undefined),
  };
}

/**
 * A lock is worth nothing unless the statements after it see what was committed while it was awaited. The limits are
 * set in each transaction, since a pooler in between keeps no session's settings.
 */
function beginWith({ statementMs, idleMs }: Limits): string {
  return `begin isolation level read committed; set local statement_timeout = ${statementMs};
    set local idle_in_transaction_session_timeout = ${idleMs}`;
}

export function openPostgres(address: PostgresAddress): Engine {
  const types = new pg.TypeOverrides();
  // Ids, times and counts all fit a double.
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const source = openPool(address, {
    max: MAX_CONNECTIONS,
    min: MIN_CONNECTIONS,
    allowExitOnIdle: true,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: KEEP_ALIVE_MS,
    types,
  });
  const { pool } = source;
  const events: EngineEvents = new EventEmitter();
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => events.emit("disconnected")));
  const withLimits = (limits: Limits): Kysely<Tables> =>
    new Kysely<Tables>({
      dialect: {
        createAdapter: () => new PostgresAdapter(),
        createQueryCompiler: () => new PostgresQueryCompiler(),
        createIntrospector: (database) => new PostgresIntrospector(database),
        createDriver: () => driverOf({ begin: beginWith(limits), borrow: () => borrow(source, limits, events) }),
      },
    });
  const prompt = withLimits(PROMPT);
  return {
    kind: "postgres",
    location: address.location,
    sql: prompt,
    unhurriedSql: withLimits(UNHURRIED),
    events,
    now: sql<number>`(extract(epoch from statement_timestamp()) * 1000)::bigint`,
    async lock(inside, name) {
      await sql`select pg_advisory_xact_lock(hashtextextended(${name}, 0))`.execute(inside);
    },
    async checkDisk() {
      // Any other refusal, such as that of a `temp_file_limit`, says nothing about the disk.
      await FILL_TEMPORARY_FILE.execute(prompt).catch((error: unknown) => {
        if (error instanceof DatabaseFault) throw error;
      });
    },
    close: async () => (pool.ending ? undefined : pool.end()),
  };
}
