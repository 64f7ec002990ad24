import { sql } from "kysely";
import type { Database } from "./database.ts";

const SIZE = {
  postgres: sql<{ bytes: number }>`select pg_database_size(current_database()) as bytes`,
  embedded: sql<{ bytes: number }>`select page_count * page_size as bytes from pragma_page_count, pragma_page_size`,
};

/** What the database takes on its disk, without the write-ahead log. */
export async function databaseBytes(database: Database): Promise<number> {
  return (await SIZE[database.engine.kind].execute(database.sql)).rows[0]?.bytes ?? 0;
}
