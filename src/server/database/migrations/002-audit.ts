import { sql, type Kysely } from "kysely";

/** The first two tables are the log. The others are derived from its lines, to answer filters, and are not signed. */
export interface AuditTables {
  /** `position` is the order of storing. It can differ from the line's own number. */
  audit_entries: { repository_id: number; position: number; line: string };
  audit_heads: { repository_id: number; line: string };
  /**
   * An entry has a row for each of its people, and one for anyone. An apply has the same, at its first entry. Each
   * index begins with a key column of its own, so that no query planner can take one index for another.
   */
  audit_index: {
    repository_id: number;
    position: number;
    at: number;
    /** An id in `audit_stacks`, or 0. */
    stack: number;
    by_kind: number;
    by_stack: number | null;
    by_pull: number | null;
  };
  /** `digest` stands for the repository and the name, which can be too long for an index. */
  audit_stacks: {
    repository_id: number;
    id: number;
    digest: string;
    name: string;
    first_position: number;
    last_position: number;
  };
  /** The positions of an apply's first entry and of its latest. `run` and `plan` are digests, like a stack's. */
  audit_applies: {
    repository_id: number;
    position: number;
    run: string;
    plan: string | null;
    last_position: number;
    results: number;
  };
  /** The times within each block of positions. Servers' clocks differ, so a later entry can have an earlier time. */
  audit_times: { repository_id: number; block: number; earliest: number; latest: number };
}

const STATEMENTS = [
  `create table audit_entries (repository_id bigint not null, position bigint not null, line text not null,
    primary key (repository_id, position))`,
  "create table audit_heads (repository_id bigint primary key, line text not null)",
  `create table audit_index (repository_id bigint not null, position bigint not null, at bigint not null,
    stack bigint not null, by_kind bigint not null, by_stack bigint, by_pull bigint,
    primary key (repository_id, position, by_kind))`,
  "create index audit_index_kind on audit_index (by_kind, position, stack, at)",
  "create index audit_index_stack on audit_index (by_stack, stack, position, at) where by_stack is not null",
  "create index audit_index_pull on audit_index (by_pull, position, stack, at) where by_pull is not null",
  `create table audit_stacks (repository_id bigint not null, id bigint not null, digest text not null unique,
    name text not null, first_position bigint not null, last_position bigint not null, primary key (repository_id, id))`,
  `create table audit_applies (repository_id bigint not null, position bigint not null, run text not null unique,
    plan text, last_position bigint not null, results bigint not null, primary key (repository_id, position))`,
  "create index audit_applies_plan on audit_applies (plan)",
  `create table audit_times (repository_id bigint not null, block bigint not null, earliest bigint not null,
    latest bigint not null, primary key (repository_id, block))`,
];

export async function up(database: Kysely<unknown>): Promise<void> {
  for (const statement of STATEMENTS) await sql.raw(statement).execute(database);
}
