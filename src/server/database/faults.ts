import { messageOf } from "../../domain/text/text.ts";

const CAUSES = {
  unreachable: {
    summary: "The database does not answer.",
    remedy: "Check that it is running, and `DATABASE_URL`.",
  },
  slow: {
    summary: "The database is too slow.",
    remedy: "Look at its load, and for a session that holds a lock.",
  },
  full: {
    summary: "The database is out of disk space.",
    remedy: "Make room on its disk, or check the disk if it has room. The server then goes on by itself.",
  },
  "read-only": {
    summary: "The database is read-only.",
    remedy: "Point `DATABASE_URL` at the primary, or let the database take writes again.",
  },
  connections: {
    summary: "The database has no connection to spare.",
    remedy: "Raise its `max_connections`, or the role's limit. Each server opens up to 10.",
  },
  login: {
    summary: "The database refuses the login.",
    remedy: "Check the user and the password in `DATABASE_URL`, and the database's `pg_hba.conf`.",
  },
  tls: {
    summary: "The database's TLS is not what `DATABASE_URL` asks for.",
    remedy: "Check its `sslmode`, its host's name, and `sslrootcert` for a private authority.",
  },
  forbidden: {
    summary: "The database denies access.",
    remedy: "Make the server's user the owner of the database.",
  },
  missing: {
    summary: "The database does not exist.",
    remedy: "Create it, or correct its name in `DATABASE_URL`.",
  },
  emptied: {
    summary: "The database has lost its tables.",
    remedy: "Stop the servers, and restore a backup with `planlock restore`.",
  },
  damaged: {
    summary: "The database is damaged.",
    remedy: "Stop the servers, keep a copy of its files, and restore a backup with `planlock restore`.",
  },
  newer: {
    summary: "The database belongs to a newer release of Planlock.",
    remedy: "Run that release, or restore a backup from before the upgrade.",
  },
};

export type FaultKind = keyof typeof CAUSES;

/** The database cannot do its work, through no fault of the statement. A write that meets this may have been saved. */
export class DatabaseFault extends Error {
  readonly kind: FaultKind;
  /** Unlike `message`, it may be shown to anyone. */
  readonly summary: string;
  readonly remedy: string;

  constructor(kind: FaultKind, cause: unknown) {
    const { summary, remedy } = CAUSES[kind];
    // A name with several addresses fails with one error for each, and no message of its own.
    const detail = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
    super(`${summary.slice(0, -1)} (${detail}). ${remedy}`, { cause });
    this.kind = kind;
    this.summary = summary;
    this.remedy = remedy;
  }
}
