import { Docket, plansOf } from "../../domain/pulls/pull-request-record.ts";
import type { Decision, Records } from "../../domain/pulls/draft.ts";
import { holdsOf } from "../../domain/holds/repository-record.ts";
import { subjectKey, type Subject } from "../../domain/pulls/subject.ts";
import { KEYS, type Write } from "./keys.ts";
import { watchList } from "./watch.ts";

/** Longer than GitHub will redeliver a webhook for, so that an old command is still known. */
const ENDED_DOCKET_SECONDS = 30 * 24 * 60 * 60;

function shownPlanIds(docket: Docket): string[] {
  return docket.ending === null ? plansOf(docket).map(({ id }) => id) : [];
}

/** A docket that has a discovery has been stored before, and with it what it watches. */
function watchesTheSame(earlier: Docket, { discovery, revision, ending, watchedChecks }: Docket): boolean {
  const same = discovery === earlier.discovery && revision?.baseRef === earlier.revision?.baseRef;
  return (
    same &&
    watchedChecks?.since === earlier.watchedChecks?.since &&
    discovery !== null &&
    ending === null &&
    earlier.ending === null
  );
}

function watchWrite(subject: Subject, docket: Docket): Write {
  const [key, field] = [KEYS.watchers(subject.repositoryId), subjectKey(subject)];
  return docket.ending === null ? ["HSET", key, field, watchList(docket)] : ["HDEL", key, field];
}

/** What follows from a change to a docket. */
export function docketWrites({ subject, docket: earlier }: Records, docket: Docket): Write[] {
  const kept = new Set(shownPlanIds(docket));
  return [
    ...(watchesTheSame(earlier, docket) ? [] : [watchWrite(subject, docket)]),
    ...shownPlanIds(earlier).flatMap((id): Write[] => (kept.has(id) ? [] : [["DEL", KEYS.changes(id)]])),
  ];
}

export function isSpent(subject: Subject, { docket, ledger }: Pick<Records, "docket" | "ledger">): boolean {
  return docket.ending !== null && (subject.kind !== "pull" || holdsOf(ledger, subject.number).length === 0);
}

export function expiryWrite(subject: Subject, after: Decision): Write {
  const key = KEYS.docket(subject);
  return isSpent(subject, after) ? ["EXPIRE", key, String(ENDED_DOCKET_SECONDS)] : ["PERSIST", key];
}
