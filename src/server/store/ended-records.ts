import { holdsOf, type RepositoryRecord } from "../../domain/holds/repository-record.ts";
import { parseSubject } from "../../domain/subjects/subject.ts";
import type { Database } from "../database/database.ts";

/** Longer than GitHub will redeliver a webhook for, so that an old command is still known. */
const KEEP_ENDED_MS = 30 * 24 * 60 * 60 * 1000;
const LISTED_AT_ONCE = 200;

/** Some of the records that ended long ago. */
export function expiredRecords({ sql }: Database, now: number): Promise<{ key: string; repositoryId: number }[]> {
  const records = sql.selectFrom("records").select(["key", "repository_id as repositoryId"]);
  return records
    .where("ended_at", "<", now - KEEP_ENDED_MS)
    .limit(LISTED_AT_ONCE)
    .execute();
}

/**
 * Inside the repository's transaction. A record that was opened again since it was listed stays, and one whose pull
 * request still holds a state gets more time.
 */
export async function removeExpired(
  { sql }: Database,
  key: string,
  repoRecord: RepositoryRecord | undefined,
  now: number,
): Promise<void> {
  const subject = parseSubject(key);
  const isHolder =
    subject?.kind === "pull" && repoRecord !== undefined && holdsOf(repoRecord, subject.number).length > 0;
  const isExpired = ["ended_at", "<", now - KEEP_ENDED_MS] as const;
  if (isHolder)
    await sql
      .updateTable("records")
      .set({ ended_at: now })
      .where("key", "=", key)
      .where(...isExpired)
      .execute();
  else
    await sql
      .deleteFrom("records")
      .where("key", "=", key)
      .where(...isExpired)
      .execute();
}
