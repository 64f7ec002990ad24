import { EventEmitter } from "node:events";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import { Kysely, sql, SqliteAdapter, SqliteIntrospector, SqliteQueryCompiler } from "kysely";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { DATA_FILE, LOCK_FILE, privateFile } from "../../config/environment/embedded-directory.ts";
import { code } from "../../domain/text/text.ts";
import type { Engine, EngineEvents } from "./database.ts";
import { driverOf, type Connection, type Connections } from "./driver.ts";
import { sqliteFault } from "./embedded-faults.ts";
import { checkRoom } from "./embedded-room.ts";
import { DatabaseFault } from "./faults.ts";
import type { Tables } from "./tables.ts";

/** The embedded database is SQLite, in one directory. */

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

class Adapter extends SqliteAdapter {
  /** SQLite has it, and a migration that is killed must leave nothing half done. */
  override get supportsTransactionalDdl(): boolean {
    return true;
  }
}

function openFile(path: string, options: { timeout: number; readOnly?: boolean }, first: string): DatabaseSyncInstance {
  let file: DatabaseSyncInstance | undefined;
  try {
    file = new DatabaseSync(path, options);
    file.exec(first);
    return file;
  } catch (error) {
    file?.close();
    throw sqliteFault(error, path) ?? error;
  }
}

/** The driver leaves statements open, and SQLite then does not move its log into the file by itself. */
function closeFile(file: DatabaseSyncInstance): void {
  try {
    file.exec("pragma busy_timeout = 0; pragma wal_checkpoint(truncate)");
  } catch {
    // The disk is full, or the file is open only for reading. The log stays, and is read when the file is next opened.
  }
  file.close();
}

/** One connection, which callers get in turn. */
function connectionsTo(file: DatabaseSyncInstance, path: string, events: EngineEvents): Connections {
  const statements = new LRUCache<string, { statement: StatementSyncInstance; givesRows: boolean }>({
    max: MAX_STATEMENTS,
    memoMethod(text) {
      const statement = file.prepare(text);
      return { statement, givesRows: statement.columns().length > 0 };
    },
  });
  function connection(release: () => void): Connection {
    let fault: DatabaseFault | undefined;
    return {
      release,
      async query(text, parameters) {
        // SQLite rolls back by itself when the disk is full. The transaction's next statement would be saved alone.
        if (text === "rollback" && !file.isTransaction) return { rows: [], changed: 0 };
        if (text !== "rollback" && fault !== undefined) throw fault;
        try {
          const { statement, givesRows } = statements.memo(text);
          if (givesRows) return { rows: statement.all(...parameters), changed: 0 };
          return { rows: [], changed: Number(statement.run(...parameters).changes) };
        } catch (error) {
          // A statement that has failed may give that error once more when it is used again.
          statements.delete(text);
          fault = sqliteFault(error, path);
          if (fault !== undefined) events.emit("fault", fault);
          throw fault ?? error;
        }
      },
    };
  }
  const inTurn = pLimit(1);
  return {
    begin: "begin immediate",
    async borrow() {
      // Its calls never wait, so a loop of them would otherwise keep every request unanswered.
      await nextTurn();
      return new Promise((lend) => void inTurn(() => new Promise<void>((release) => lend(connection(release)))));
    },
  };
}

export function openEmbedded(directory: string, readOnly: boolean): Engine {
  const path = readOnly ? join(directory, DATA_FILE) : privateFile(directory, DATA_FILE);
  const file = openFile(path, { timeout: BUSY_TIMEOUT_MS, readOnly }, readOnly ? "pragma schema_version" : SETTINGS);
  const events: EngineEvents = new EventEmitter();
  const connections = connectionsTo(file, path, events);
  const queries = new Kysely<Tables>({
    dialect: {
      createAdapter: () => new Adapter(),
      createQueryCompiler: () => new SqliteQueryCompiler(),
      createIntrospector: (database) => new SqliteIntrospector(database),
      createDriver: () => driverOf(connections),
    },
  });
  return {
    kind: "embedded",
    location: `the embedded database in ${directory}`,
    sql: queries,
    unhurriedSql: queries,
    events,
    now: sql<number>`cast(round(unixepoch('subsec') * 1000) as integer)`,
    // Only one transaction runs at a time.
    lock: async () => {},
    checkDisk: () => checkRoom(queries, path),
    async close() {
      const last = await connections.borrow();
      if (file.isOpen) closeFile(file);
      last.release();
    },
  };
}

/**
 * Keeps any other server from the directory until the returned function is called. The operating system holds the
 * lock, so it ends with the process, however that ends.
 */
export function reserveDirectory(directory: string): () => void {
  try {
    const lock = openFile(
      privateFile(directory, LOCK_FILE),
      { timeout: 0 },
      "pragma journal_mode = off; begin exclusive",
    );
    return () => lock.close();
  } catch (error) {
    if (!(error instanceof DatabaseFault) || error.kind !== "slow") throw error;
    throw new Error(
      `Another Planlock server is using the embedded database in ${code(directory)}. Stop it first. ` +
        "To run several servers, point `DATABASE_URL` at PostgreSQL.",
      { cause: error },
    );
  }
}
