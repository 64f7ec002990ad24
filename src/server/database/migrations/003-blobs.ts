import { sql, type Kysely } from "kysely";

export interface BlobTables {
  /** Exactly one of `stored_in`, `upload` and `data` says where the content is: in a bucket, in chunks, or here. */
  blobs: {
    kind: string;
    id: string;
    expires_at: number | null;
    bytes: number;
    stored_in: string | null;
    upload: string | null;
    data: Uint8Array | null;
  };
  /** It takes chunks until it is closed, and then has no `open_until`. A closed one that no blob names is garbage. */
  blob_uploads: { upload: string; open_until: number | null };
  /** `position` is that of the chunk's first byte. */
  blob_chunks: { upload: string; position: number; data: Uint8Array };
}

// `data` comes last, because SQLite reads through a long value to reach the columns behind it.
const STATEMENTS = [
  `create table blobs (kind text not null, id text not null, expires_at bigint, bytes bigint not null,
    stored_in text, upload text, data bytea, primary key (kind, id))`,
  "create index blobs_expiry on blobs (expires_at)",
  "create index blobs_upload on blobs (upload) where upload is not null",
  "create table blob_uploads (upload text primary key, open_until bigint)",
  `create table blob_chunks (upload text not null references blob_uploads (upload) on delete cascade,
    position bigint not null, data bytea not null, primary key (upload, position))`,
];

export async function up(database: Kysely<unknown>): Promise<void> {
  for (const statement of STATEMENTS) await sql.raw(statement).execute(database);
}
