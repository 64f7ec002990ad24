import { sql, type Kysely } from "kysely";

export interface SigningKeyTables {
  /** A key signs identity tokens from `signs_from` until the next one does. `sealed` is its private half. */
  signing_keys: { id: string; signs_from: number; sealed: Uint8Array };
}

export async function up(database: Kysely<unknown>): Promise<void> {
  await sql`create table signing_keys (id text primary key, signs_from bigint not null, sealed bytea not null)`.execute(
    database,
  );
}
