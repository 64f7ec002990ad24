import { sql, type Kysely } from "kysely";

export interface ImportTables {
  /** One row, from the first time that a server has looked in Redis for an earlier release's records. */
  redis_import: {
    /** Random. Redis names it as the place that its records went to. */
    id: string;
    phase: "unneeded" | "copying" | "imported";
    /** When it entered that phase. */
    changed_at: number;
    /** When the oldest repository record in Redis was begun. A Redis that has been wiped has only later ones. */
    oldest_since: number | null;
    /** Of the one server that may copy. */
    lease: string | null;
    free_at: number;
  };
}

export async function up(database: Kysely<unknown>): Promise<void> {
  await sql`create table redis_import (id text primary key, phase text not null, changed_at bigint not null,
    oldest_since bigint, lease text, free_at bigint not null)`.execute(database);
}
