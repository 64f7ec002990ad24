import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import { Kysely, sql, SqliteAdapter, SqliteIntrospector, SqliteQueryCompiler } from "kysely";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { z } from "zod";
import { code } from "../../domain/text/text.ts";
import type { Engine } from "./database.ts";
import { driverOf, type Connection, type Connections } from "./driver.ts";
import type { Tables } from "./tables.ts";

/** The embedded database is SQLite, in one directory. */

const DATA_FILE = "planlock.sqlite";
const LOCK_FILE = "server.lock";
/** For another process that writes, such as a person's SQL shell. */
const BUSY_TIMEOUT_MS = 5000;
const MAX_STATEMENTS = 300;

/** `full` syncs the log at each commit, and `fullfsync` has macOS do so down to the disk. */
const SETTINGS = `
pragma auto_vacuum = incremental;
pragma journal_mode = wal;
pragma synchronous = full;
pragma fullfsync = on;
pragma journal_size_limit = 67108864;
pragma foreign_keys = on;`;

const Busy = z.object({ sqliteCode: z.literal(5) });

class Adapter extends SqliteAdapter {
  /** SQLite has it, and a migration that is killed must leave nothing half done. */
  override get supportsTransactionalDdl(): boolean {
    return true;
  }
}

function openFile(directory: string, name: string, timeout: number): DatabaseSyncInstance {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  return new DatabaseSync(join(directory, name), { timeout });
}

function connectionsTo(file: DatabaseSyncInstance): Connections {
  const statements = new LRUCache<string, StatementSyncInstance>({
    max: MAX_STATEMENTS,
    memoMethod: (text) => file.prepare(text),
  });
  const query: Connection["query"] = async (text, parameters) => {
    // SQLite rolls back by itself when the disk is full.
    if (text === "rollback" && !file.isTransaction) return { rows: [], changed: 0 };
    const statement = statements.memo(text);
    if (statement.columns().length > 0) return { rows: statement.all(...parameters), changed: 0 };
    return { rows: [], changed: Number(statement.run(...parameters).changes) };
  };
  const inTurn = pLimit(1);
  return {
    begin: "begin immediate",
    async borrow() {
      // Its calls never wait, so a loop of them would otherwise keep every request unanswered.
      await nextTurn();
      return new Promise((lend) => void inTurn(() => new Promise<void>((release) => lend({ query, release }))));
    },
    end: () => inTurn(() => file.close()),
  };
}

export function openEmbedded(directory: string): Engine {
  const file = openFile(directory, DATA_FILE, BUSY_TIMEOUT_MS);
  file.exec(SETTINGS);
  return {
    kind: "embedded",
    location: `the embedded database in ${directory}`,
    sql: new Kysely<Tables>({
      dialect: {
        createAdapter: () => new Adapter(),
        createQueryCompiler: () => new SqliteQueryCompiler(),
        createIntrospector: (database) => new SqliteIntrospector(database),
        createDriver: () => driverOf(connectionsTo(file)),
      },
    }),
    now: sql<number>`cast(round(unixepoch('subsec') * 1000) as integer)`,
    // Only one transaction runs at a time.
    lock: async () => {},
  };
}

/**
 * Keeps any other server from the directory until the returned function is called. The operating system holds the
 * lock, so it ends with the process, however that ends.
 */
export function reserveDirectory(directory: string): () => void {
  const lock = openFile(directory, LOCK_FILE, 0);
  try {
    lock.exec("pragma journal_mode = off; begin exclusive");
  } catch (error) {
    lock.close();
    if (!Busy.safeParse(error).success) throw error;
    throw new Error(
      `Another Planlock server is using the embedded database in ${code(directory)}. Stop it first. ` +
        "To run several servers, point `DATABASE_URL` at PostgreSQL.",
      { cause: error },
    );
  }
  return () => lock.close();
}
