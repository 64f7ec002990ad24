import { sql, type Kysely } from "kysely";

export interface RestoreTables {
  /** One row. An epoch is a time within which the database cannot have gone back. `id` is random. */
  epoch: { slot: number; id: string; engine_run: string; began_at: number };
  /** The epoch in which a repository was compared with GitHub. A look that is still owed reads from `owed_since`. */
  marker_checks: { repository_id: number; epoch: string; owed_since: number | null };
  /** The markers that this database has made, or has been repaired from. */
  marker_stamps: { repository_id: number; stamp: string; made_at: number };
}

const STATEMENTS = [
  "create table epoch (slot bigint primary key, id text not null, engine_run text not null, began_at bigint not null)",
  "create table marker_checks (repository_id bigint primary key, epoch text not null, owed_since bigint)",
  `create table marker_stamps (repository_id bigint not null, stamp text not null, made_at bigint not null,
    primary key (repository_id, stamp))`,
  "create index marker_stamps_age on marker_stamps (repository_id, made_at)",
];

export async function up(database: Kysely<unknown>): Promise<void> {
  for (const statement of STATEMENTS) await sql.raw(statement).execute(database);
}
