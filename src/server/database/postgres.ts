import { Kysely, PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler, sql } from "kysely";
import pg from "pg";
import type { Engine } from "./database.ts";
import { driverOf, type Connection } from "./driver.ts";
import type { Tables } from "./tables.ts";

const MAX_CONNECTIONS = 10;
const CONNECT_TIMEOUT_MS = 5000;
const QUERY_TIMEOUT_MS = 20_000;
/** A server that hangs inside a transaction keeps the others from its lock for this long. */
const IDLE_IN_TRANSACTION = "15s";

/**
 * A connection on which anything failed is closed. After a timeout it may still be inside a transaction, and after a
 * failover it leads to a standby.
 */
async function borrow(pool: pg.Pool): Promise<Connection> {
  const client = await pool.connect();
  let failure: unknown;
  return {
    async query(text, parameters) {
      // Closing the connection rolls its transaction back.
      if (failure !== undefined && text === "rollback") return { rows: [], changed: 0 };
      if (failure !== undefined) throw failure;
      try {
        const { rows, rowCount } = await client.query(text, [...parameters]);
        return { rows, changed: rowCount ?? 0 };
      } catch (error) {
        failure = error;
        throw error;
      }
    },
    release: () => client.release(failure !== undefined),
  };
}

export function openPostgres(url: string): Engine {
  const types = new pg.TypeOverrides();
  // Ids, times and counts all fit a double.
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    connectionString: url,
    application_name: "planlock",
    max: MAX_CONNECTIONS,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    query_timeout: QUERY_TIMEOUT_MS,
    keepAlive: true,
    types,
  });
  // A lost connection fails its next query, which reports it.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  const { host, pathname } = new URL(url);
  return {
    kind: "postgres",
    location: `PostgreSQL at ${host}${pathname}`,
    sql: new Kysely<Tables>({
      dialect: {
        createAdapter: () => new PostgresAdapter(),
        createQueryCompiler: () => new PostgresQueryCompiler(),
        createIntrospector: (database) => new PostgresIntrospector(database),
        // A lock is worth nothing unless the statements after it see what was committed while it was awaited.
        createDriver: () =>
          driverOf({
            begin: "begin isolation level read committed",
            borrow: () => borrow(pool),
            end: () => pool.end(),
          }),
      },
    }),
    now: sql<number>`(extract(epoch from statement_timestamp()) * 1000)::bigint`,
    async lock(inside, name) {
      await sql`select set_config('idle_in_transaction_session_timeout', ${IDLE_IN_TRANSACTION}, true),
        pg_advisory_xact_lock(hashtextextended(${name}, 0))`.execute(inside);
    },
  };
}
