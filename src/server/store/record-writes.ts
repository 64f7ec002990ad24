import { holdsOf, type RepositoryRecord } from "../../domain/holds/repository-record.ts";
import { plansOf } from "../../domain/plans/entry.ts";
import { subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import { forgottenCommandWrites } from "./inbox.ts";
import { KEYS, type Write } from "./keys.ts";
import type { StoredRecord } from "./record-format.ts";
import { watchList } from "./watch.ts";

/** Longer than GitHub will redeliver a webhook for, so that an old command is still known. */
const ENDED_RECORD_SECONDS = 30 * 24 * 60 * 60;

function shownPlanIds(record: StoredRecord): string[] {
  return record.ending === null ? plansOf(record).map(({ id }) => id) : [];
}

/** A record that has a discovery has been stored before, and with it what it watches. */
function watchesTheSame(earlier: StoredRecord, { discovery, revision, ending, watchedChecks }: StoredRecord): boolean {
  const same = discovery === earlier.discovery && revision?.baseRef === earlier.revision?.baseRef;
  return (
    same &&
    watchedChecks?.since === earlier.watchedChecks?.since &&
    discovery !== null &&
    ending === null &&
    earlier.ending === null
  );
}

function watchWrite(subject: Subject, record: StoredRecord): Write {
  const [key, field] = [KEYS.watchers(subject.repositoryId), subjectKey(subject)];
  return record.ending === null ? ["HSET", key, field, watchList(record)] : ["HDEL", key, field];
}

/** What follows from a change to a record. */
export function recordWrites(subject: Subject, earlier: StoredRecord, record: StoredRecord): Write[] {
  const kept = new Set(shownPlanIds(record));
  return [
    ...(watchesTheSame(earlier, record) ? [] : [watchWrite(subject, record)]),
    ...forgottenCommandWrites(subject, earlier.commands, record.commands),
    ...shownPlanIds(earlier).flatMap((id): Write[] => (kept.has(id) ? [] : [["DEL", KEYS.changes(id)]])),
  ];
}

export function mayExpire(subject: Subject, record: StoredRecord, repoRecord: RepositoryRecord): boolean {
  return record.ending !== null && (subject.kind !== "pull" || holdsOf(repoRecord, subject.number).length === 0);
}

export function expiryWrite(subject: Subject, record: StoredRecord, repoRecord: RepositoryRecord): Write {
  const key = KEYS.record(subject);
  return mayExpire(subject, record, repoRecord) ? ["EXPIRE", key, String(ENDED_RECORD_SECONDS)] : ["PERSIST", key];
}
