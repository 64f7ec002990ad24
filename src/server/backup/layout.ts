import { DatabaseSync } from "@photostructure/sqlite";
import { Kysely, sql, SqliteAdapter, SqliteIntrospector, SqliteQueryCompiler, type Migration } from "kysely";
import { driverOf, type Connection } from "../database/driver.ts";
import { MIGRATIONS } from "../database/migrate.ts";

export interface Table {
  name: string;
  columns: string[];
}

/** The first of `names` that this release does not have in that place. */
export function unknownMigration(names: readonly string[]): string | undefined {
  const own = Object.keys(MIGRATIONS);
  return names.find((name, index) => name !== own[index]);
}

export function migrationsFrom(start: number, end?: number): Migration[] {
  return Object.values(MIGRATIONS).slice(start, end);
}

function inMemory(): { scratch: Kysely<unknown>; close: () => void } {
  const memory = new DatabaseSync(":memory:");
  const connection: Connection = {
    query: async (text, parameters) => ({ rows: memory.prepare(text).all(...parameters), changed: 0 }),
    release: () => {},
  };
  const scratch = new Kysely<unknown>({
    dialect: {
      createAdapter: () => new SqliteAdapter(),
      createQueryCompiler: () => new SqliteQueryCompiler(),
      createIntrospector: (database) => new SqliteIntrospector(database),
      createDriver: () => driverOf({ begin: "begin", borrow: async () => connection }),
    },
  });
  return { scratch, close: () => memory.close() };
}

/**
 * The tables that the first `count` migrations make, each after those that it refers to. They are found by running the
 * migrations, so none can be forgotten, and no table of another program's in the same database is copied or dropped.
 */
export async function tablesAfter(count: number): Promise<Table[]> {
  const { scratch, close } = inMemory();
  const names = async (query: ReturnType<typeof sql<{ name: string }>>): Promise<string[]> =>
    (await query.execute(scratch)).rows.map(({ name }) => name);
  const [tables, seen] = [new Array<Table>(), new Set<string>()];
  async function add(name: string): Promise<void> {
    if (seen.has(name)) return;
    seen.add(name);
    for (const other of await names(sql`select "table" as name from pragma_foreign_key_list(${name})`))
      await add(other);
    tables.push({ name, columns: await names(sql`select name from pragma_table_info(${name}) order by cid`) });
  }
  try {
    for (const migration of migrationsFrom(0, count)) await migration.up(scratch);
    const all = sql<{ name: string }>`select name from sqlite_schema where type = 'table' and name not glob 'sqlite_*'`;
    for (const name of (await names(all)).toSorted()) await add(name);
    return tables;
  } finally {
    close();
  }
}
