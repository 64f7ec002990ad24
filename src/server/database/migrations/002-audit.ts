import { sql, type Kysely } from "kysely";

export interface AuditTables {
  /** `position` is the order of storing. It differs from the line's own number only in a log that was broken. */
  audit_entries: { repository_id: number; position: number; line: string };
  audit_heads: { repository_id: number; line: string };
}

const STATEMENTS = [
  `create table audit_entries (repository_id bigint not null, position bigint not null, line text not null,
    primary key (repository_id, position))`,
  "create table audit_heads (repository_id bigint primary key, line text not null)",
];

export async function up(database: Kysely<unknown>): Promise<void> {
  for (const statement of STATEMENTS) await sql.raw(statement).execute(database);
}
