import { CompiledQuery, sql } from "kysely";
import type { Database } from "../database/database.ts";
import { MIGRATIONS } from "../database/migrate.ts";
import type { Header, Value } from "./format.ts";
import { migrationsFrom, tablesAfter, type Table } from "./layout.ts";
import { BadBackup, readItems } from "./read-file.ts";
import { quoted } from "./snapshots.ts";

const ROWS_AT_ONCE = 500;
const BYTES_AT_ONCE = 4 * 1024 * 1024;

function sizeOf(values: readonly Value[]): number {
  return values.reduce<number>(
    (sum, value) => sum + (value === null || typeof value === "number" ? 8 : value.length),
    0,
  );
}

/** The file's rows, a statement's worth at a time. It must have just the tables that its migrations make. */
export async function* batchesOf(file: string, header: Header): AsyncGenerator<{ table: Table; rows: Value[][] }> {
  const missing = new Map((await tablesAfter(header.migrations.length)).map((table) => [table.name, table]));
  let [table, rows, bytes]: [Table | undefined, Value[][], number] = [undefined, [], 0];
  for await (const item of readItems(file)) {
    if (table && rows.length > 0 && (item.kind === "table" || rows.length >= ROWS_AT_ONCE || bytes >= BYTES_AT_ONCE)) {
      yield { table, rows };
      [rows, bytes] = [[], 0];
    }
    if (item.kind === "table") {
      table = missing.get(item.name);
      if (!missing.delete(item.name) || item.columns.join() !== table?.columns.join())
        throw new BadBackup(file, "damaged");
    } else {
      if (item.values.length !== table?.columns.length) throw new BadBackup(file, "damaged");
      rows.push(item.values);
      bytes += sizeOf(item.values);
    }
  }
  if (missing.size > 0) throw new BadBackup(file, "damaged");
  if (table && rows.length > 0) yield { table, rows };
}

/** The query builder would take longer over a million rows than the database does. */
function insertion({ engine }: Database, { name, columns }: Table, rows: readonly Value[][]): CompiledQuery {
  let count = 0;
  const parameter = (): string => (engine.kind === "postgres" ? `$${++count}` : "?");
  const values = rows.map((row) => `(${row.map(parameter).join(", ")})`).join(", ");
  return CompiledQuery.raw(
    `insert into ${quoted(name)} (${columns.map(quoted).join(", ")}) values ${values}`,
    rows.flat(),
  );
}

/**
 * Inside one transaction, in a database without Planlock's tables. It makes the tables as they were when the backup was
 * taken, fills them, and then runs the later migrations, which so convert an old backup as they would a database.
 */
export async function load(inside: Database, file: string, header: Header, signal?: AbortSignal): Promise<void> {
  const queries = inside.sql;
  for (const migration of migrationsFrom(0, header.migrations.length)) await migration.up(queries);
  // The backup has the rows that a migration itself added.
  for (const { name } of (await tablesAfter(header.migrations.length)).toReversed())
    await sql`delete from ${sql.table(name)}`.execute(queries);
  for await (const { table, rows } of batchesOf(file, header)) {
    signal?.throwIfAborted();
    await queries.executeQuery(insertion(inside, table, rows));
  }
  for (const migration of migrationsFrom(header.migrations.length)) await migration.up(queries);
  // As Kysely's migrator makes it, which cannot run inside another transaction.
  await sql`create table migrations (name varchar(255) not null primary key, "timestamp" varchar(255) not null)`.execute(
    queries,
  );
  const now = new Date().toISOString();
  for (const name of Object.keys(MIGRATIONS))
    await sql`insert into migrations values (${name}, ${now})`.execute(queries);
}
