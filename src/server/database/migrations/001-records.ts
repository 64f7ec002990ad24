import { sql, type Kysely } from "kysely";

/** Times are in milliseconds. A `subject` is a `subjectKey`. */
export interface RecordTables {
  repositories: { id: number; json: string };
  /** In lower case. A name that a repository has left still leads to it, until another takes it. */
  repository_names: { name: string; repository_id: number };
  /** A subject's record, under its key, or a repository's. `stamp` is random, and new at each change. */
  records: { key: string; repository_id: number; stamp: string; changed_at: number; ended_at: number | null };
  /** One field of a record, or one run, command, stack or state in it. */
  record_parts: { record: string; field: string; name: string; position: number; stamp: string; json: string };
  /** What wakes each open subject. */
  watches: { repository_id: number; topic: string; subject: string };
  inbox: { subject: string; id: string; received_at: number; json: string };
  /** The commands that a record has answered and dropped. */
  forgotten_commands: { subject: string; id: string };
  schedule: { subject: string; due_at: number | null; lease: string | null; free_at: number };
  heads: { repository_id: number; pull: number; head: string; base_ref: string };
  plan_changes: { plan_id: string; subject: string; json: string };
  /** Each state's latest outputs, sealed. */
  outputs: { repository_id: number; state: string; sealed: string };
  apply_outputs: { run_id: string; sealed: string; expires_at: number };
  withheld: { repository_id: number; state: string; json: string };
  /** `serial` rises with each apply of the state. */
  versions: { repository_id: number; state: string; serial: number; json: string };
  run_history: {
    repository_id: number;
    run_id: string;
    subject: string;
    started_at: number;
    json: string;
    expires_at: number;
  };
  pending_logs: { run_id: string; since: number };
  working_data: { scope: string; name: string; value: string; written_at: number; expires_at: number | null };
}

const OF_RECORD = "not null references records (key) on delete cascade";

const STATEMENTS = [
  "create table repositories (id bigint primary key, json text not null)",
  "create table repository_names (name text primary key, repository_id bigint not null)",
  `create table records (key text primary key, repository_id bigint not null, stamp text not null,
    changed_at bigint not null, ended_at bigint)`,
  "create index records_ended on records (ended_at) where ended_at is not null",
  `create table record_parts (record text ${OF_RECORD}, field text not null, name text not null,
    position bigint not null, stamp text not null, json text not null, primary key (record, field, name))`,
  "create index record_parts_field on record_parts (field)",
  `create table watches (repository_id bigint not null, topic text not null, subject text ${OF_RECORD},
    primary key (subject, topic))`,
  "create index watches_topic on watches (repository_id, topic)",
  `create table inbox (subject text not null, id text not null, received_at bigint not null, json text not null,
    primary key (subject, id))`,
  `create table forgotten_commands (subject text ${OF_RECORD}, id text not null, primary key (subject, id))`,
  "create table schedule (subject text primary key, due_at bigint, lease text, free_at bigint not null)",
  "create index schedule_due on schedule (due_at)",
  `create table heads (repository_id bigint not null, pull bigint not null, head text not null, base_ref text not null,
    primary key (repository_id, pull))`,
  "create index heads_commit on heads (repository_id, head)",
  `create table plan_changes (plan_id text primary key, subject text ${OF_RECORD}, json text not null)`,
  "create index plan_changes_subject on plan_changes (subject)",
  `create table outputs (repository_id bigint not null, state text not null, sealed text not null,
    primary key (repository_id, state))`,
  "create table apply_outputs (run_id text primary key, sealed text not null, expires_at bigint not null)",
  "create index apply_outputs_expiry on apply_outputs (expires_at)",
  `create table withheld (repository_id bigint not null, state text not null, json text not null,
    primary key (repository_id, state))`,
  `create table versions (repository_id bigint not null, state text not null, serial bigint not null, json text not null,
    primary key (repository_id, state, serial))`,
  `create table run_history (repository_id bigint not null, run_id text not null, subject text not null,
    started_at bigint not null, json text not null, expires_at bigint not null, primary key (repository_id, run_id))`,
  "create index run_history_subject on run_history (subject, started_at)",
  "create index run_history_expiry on run_history (expires_at)",
  "create table pending_logs (run_id text primary key, since bigint not null)",
  `create table working_data (scope text not null, name text not null, value text not null,
    written_at bigint not null, expires_at bigint, primary key (scope, name))`,
  "create index working_data_expiry on working_data (expires_at)",
];

export async function up(database: Kysely<unknown>): Promise<void> {
  for (const statement of STATEMENTS) await sql.raw(statement).execute(database);
}
