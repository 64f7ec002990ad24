import type { RepositoryRecord } from "../../domain/holds/repository-record.ts";
import { plansOf } from "../../domain/plans/entry.ts";
import { pullSubject, subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import { hasEnded, type SubjectRecord } from "../../domain/subjects/subject-record.ts";
import type { Inbox } from "./inbox.ts";
import type { RunResults } from "./run-results.ts";
import type { Schedule } from "./schedule.ts";
import type { Written } from "./stored-record.ts";
import { repoRecordChanges, WATCHED_FIELDS, type Watches } from "./watches.ts";

/** What follows from a change to the records, in the transaction that saves it. */

export interface Followers {
  watches: Watches;
  runResults: RunResults;
  inbox: Inbox;
  schedule: Schedule;
}

function shownPlanIds(record: SubjectRecord): string[] {
  return "entries" in record && !hasEnded(record) ? plansOf(record).map(({ id }) => id) : [];
}

function commandIds(record: SubjectRecord): string[] {
  return record.kind === "pull" ? record.commands.map(({ id }) => id) : [];
}

export async function followRecord(
  { watches, runResults, inbox }: Followers,
  subject: Subject,
  earlier: SubjectRecord,
  { value: record, changedFields }: Written<SubjectRecord>,
): Promise<void> {
  if (changedFields.size === 0) return;
  const dropped = (idsOf: (each: SubjectRecord) => string[]): string[] => {
    const kept = new Set(idsOf(record));
    return idsOf(earlier).filter((id) => !kept.has(id));
  };
  if (WATCHED_FIELDS.some((field) => changedFields.has(field))) await watches.save(subject, record);
  await runResults.dropChanges(dropped(shownPlanIds));
  await inbox.forget(subject, dropped(commandIds));
}

/** Wakes the subjects, other than the one that made the change, that a change to the holds or freezes concerns. */
export async function wakeConcerned(
  { watches, schedule }: Followers,
  subject: Subject,
  earlier: RepositoryRecord,
  repoRecord: RepositoryRecord,
): Promise<void> {
  const { repositoryId } = subject;
  const { topics, holders } = repoRecordChanges(earlier, repoRecord);
  const concerned = [
    ...(await watches.watching(repositoryId, topics)),
    ...holders.map((pull) => pullSubject(repositoryId, pull)),
  ];
  await schedule.makeDue(concerned.filter((other) => subjectKey(other) !== subjectKey(subject)));
}
