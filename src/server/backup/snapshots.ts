import { existsSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import { sql } from "kysely";
import type { DatabaseAddress } from "../../config/environment/database-address.ts";
import { DATA_FILE } from "../../config/environment/embedded-directory.ts";
import type { Database } from "../database/database.ts";
import { sqliteFault } from "../database/embedded-faults.ts";
import { openDatabase } from "../database/open.ts";
import type { Value } from "./format.ts";
import type { Table } from "./layout.ts";

/** The whole database at one moment. It takes no lock that a server waits for. */
export interface Snapshot {
  location: string;
  /** None if no server has ever used the database. */
  migrations: string[];
  rows(table: Table): AsyncIterable<Value[]> | Iterable<Value[]>;
}

type Reader<Result> = (snapshot: Snapshot) => Promise<Result>;

const SIZES_AT_ONCE = 2000;
const BYTES_AT_ONCE = 4 * 1024 * 1024;
const BUSY_TIMEOUT_MS = 5000;

export function quoted(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

function selectAll({ name, columns }: Table): string {
  return `select ${columns.map(quoted).join(", ")} from ${quoted(name)}`;
}

export async function migrationsOf({ engine, sql: queries }: Database): Promise<string[]> {
  const listed =
    engine.kind === "postgres"
      ? sql`select 1 where to_regclass('migrations') is not null`
      : sql`select 1 from sqlite_schema where name = 'migrations'`;
  if ((await listed.execute(queries)).rows.length === 0) return [];
  const { rows } = await sql<{ name: string }>`select name from migrations order by name`.execute(queries);
  return rows.map(({ name }) => name);
}

/** Rows range from a few bytes to megabytes, so a second cursor runs ahead and says how many fit in one fetch. */
async function* postgresRows({ sql: queries }: Database, table: Table): AsyncGenerator<Value[]> {
  const run = async <Row>(text: string): Promise<Row[]> => (await sql.raw<Row>(text).execute(queries)).rows;
  const types = await sql<{ name: string }>`select attname as name from pg_attribute
    where attrelid = to_regclass(${quoted(table.name)}) and atttypid in ('text'::regtype, 'bytea'::regtype)`.execute(
    queries,
  );
  const lengths = types.rows.map(({ name }) => `coalesce(octet_length(${quoted(name)}), 0)`);
  await run(
    `declare sizes no scroll cursor for select ${["0", ...lengths].join(" + ")} as bytes from ${quoted(table.name)}`,
  );
  await run(`declare contents no scroll cursor for ${selectAll(table)}`);
  for (;;) {
    const sizes = await run<{ bytes: number }>(`fetch ${SIZES_AT_ONCE} from sizes`);
    if (sizes.length === 0) break;
    let [count, total] = [0, 0];
    for (const [index, { bytes }] of sizes.entries()) {
      [count, total] = [count + 1, total + bytes];
      if (total < BYTES_AT_ONCE && index < sizes.length - 1) continue;
      for (const row of await run<Record<string, Value>>(`fetch ${count} from contents`))
        yield table.columns.map((column) => row[column] ?? null);
      [count, total] = [0, 0];
    }
  }
  await run("close sizes; close contents");
}

async function ofPostgres<Result>(address: DatabaseAddress, read: Reader<Result>): Promise<Result> {
  const database = await openDatabase(address);
  try {
    return await database.unhurried.transaction(async (inside) => {
      // Both cursors of a table must begin at its first row.
      await sql`set transaction isolation level repeatable read, read only;
        set local synchronize_seqscans = off`.execute(inside.sql);
      const migrations = await migrationsOf(inside);
      return read({ location: database.engine.location, migrations, rows: (table) => postgresRows(inside, table) });
    });
  } finally {
    await database.close();
  }
}

/** A connection of its own, which only reads. The server meanwhile writes on, into SQLite's log. */
async function ofEmbedded<Result>(directory: string, read: Reader<Result>): Promise<Result> {
  const [path, location] = [join(directory, DATA_FILE), `the embedded database in ${directory}`];
  if (!existsSync(path)) return read({ location, migrations: [], rows: () => [] });
  let file: DatabaseSyncInstance | undefined;
  // An iterator does not keep its statement from the garbage collector.
  const statements: StatementSyncInstance[] = [];
  try {
    const opened = (file = new DatabaseSync(path, { readOnly: true, timeout: BUSY_TIMEOUT_MS }));
    opened.exec("begin");
    const isUsed = opened.prepare("select 1 from sqlite_schema where name = 'migrations'").all().length > 0;
    const listed: { name: string }[] = isUsed ? opened.prepare("select name from migrations order by name").all() : [];
    function* rows(table: Table): Generator<Value[]> {
      const statement = opened.prepare(selectAll(table));
      statements.push(statement);
      const all: Iterable<Record<string, Value>> = statement.iterate();
      for (const row of all) yield table.columns.map((column) => row[column] ?? null);
    }
    return await read({ location, migrations: listed.map(({ name }) => name), rows });
  } catch (error) {
    throw sqliteFault(error, path) ?? error;
  } finally {
    // Closing alone keeps the snapshot until its statements have been collected.
    if (file?.isTransaction) file.exec("rollback");
    file?.close();
  }
}

export function withSnapshot<Result>(address: DatabaseAddress, read: Reader<Result>): Promise<Result> {
  return address.kind === "postgres" ? ofPostgres(address, read) : ofEmbedded(address.directory, read);
}
