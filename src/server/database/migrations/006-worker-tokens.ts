import { sql, type Kysely } from "kysely";

export interface WorkerTokenTables {
  /** `digest` is the token's SHA-256. A row is never removed, and a revocation is never undone. */
  worker_tokens: {
    id: string;
    pool: string;
    digest: string;
    made_at: number;
    used_at: number | null;
    revoked_at: number | null;
  };
}

export async function up(database: Kysely<unknown>): Promise<void> {
  await sql`create table worker_tokens (id text primary key, pool text not null, digest text not null,
    made_at bigint not null, used_at bigint, revoked_at bigint)`.execute(database);
}
