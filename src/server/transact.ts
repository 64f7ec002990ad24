import type { RepositoryRecord } from "../domain/holds/repository-record.ts";
import { plansOf } from "../domain/plans/entry.ts";
import type { Run } from "../domain/runs/run.ts";
import { runHistoryChanges } from "../domain/runs/run-history.ts";
import type { Decision } from "../domain/subjects/draft.ts";
import {
  subjectKey,
  driftSubject,
  type Subject,
  type SubjectKind,
  type SubjectOf,
} from "../domain/subjects/subject.ts";
import type { SubjectRecord } from "../domain/subjects/subject-record.ts";
import { keepLogsOfLostRuns } from "./blobs/partial-logs.ts";
import { logAbout, type Services } from "./services.ts";
import { logsForEvidence } from "./store/pending-logs.ts";
import type { Transacted, Transition } from "./store/records.ts";
import type { Store } from "./store/store.ts";

function bundleIds(record: SubjectRecord): string[] {
  // Drift checks make only previews, which have no bundle.
  if (record.kind !== "pull") return [];
  return plansOf(record).flatMap(({ id, retired, summary }) => (retired || summary.bundleDigest === null ? [] : id));
}

type Saved<Kind extends SubjectKind> = Decision<Kind> & { run?: Run | undefined };

/** Further writes, for the transaction that saves `result`. */
type Alongside<Result> = (inside: Store, result: Result) => Promise<void>;

/** Saves a transition, then drops the bundles that can no longer be applied. One that is missed expires. */
export function transact<Kind extends SubjectKind, Result extends Saved<Kind>>(
  services: Services,
  subject: SubjectOf<Kind>,
  transition: Transition<Kind, Result>,
  alongside?: Alongside<Result>,
): Promise<Result> {
  return save(services, subject, ({ records }) => records.transact<Kind, Result>(subject, transition), alongside);
}

/** As `transact`, for a transition that reads and changes only one run's part of the records. */
export function transactRun<Result extends Saved<SubjectKind>>(
  services: Services,
  subject: Subject,
  run: Run,
  transition: Transition<SubjectKind, Result>,
  alongside: Alongside<Result>,
): Promise<Result> {
  return save(services, subject, ({ records }) => records.transactRun(subject, run, transition), alongside);
}

async function save<Kind extends SubjectKind, Result extends Saved<Kind>>(
  { store, artifacts, operator, settings, meters, log }: Services,
  subject: Subject,
  change: (inside: Store) => Promise<Transacted<Kind, Result>>,
  alongside?: Alongside<Result>,
): Promise<Result> {
  const { before, after } = await store.transaction(subject.repositoryId, async (inside) => {
    const changed = await change(inside);
    const runs = runHistoryChanges(changed.before.record.runs, changed.after.record.runs, Date.now());
    await inside.runHistory.save(subject, runs, operator.retention.logsMs);
    await inside.pendingLogs.add(changed.after.audit.flatMap(logsForEvidence));
    await alongside?.(inside, changed.after);
    return changed;
  });
  meters.runsChanged(before.record.runs, after.record.runs, settings.leaseMs, after.run);
  if (after.audit.length > 0) {
    const about = await logAbout({ store, log }, subjectKey(subject));
    for (const { kind, actor, stackId, planId, runId } of after.audit)
      about.info({ actor, stackId, planId, runId }, kind);
  }
  const kept = new Set(bundleIds(after.record));
  const spent = bundleIds(before.record).filter((id) => !kept.has(id));
  if (spent.length > 0) await artifacts.discardBundles(spent);
  await keepLogsOfLostRuns({ artifacts, operator }, before.record.runs, after.record.runs);
  return after;
}

/** Changes the repository's record alone. The store's transactions all name a subject, whose record this leaves as it is. */
export function transactRepository<Result extends Omit<Decision, "record">>(
  services: Services,
  repositoryId: number,
  transition: (repoRecord: RepositoryRecord) => Result,
): Promise<Result> {
  return transact(services, driftSubject(repositoryId), ({ record, repoRecord }) => ({
    ...transition(repoRecord),
    record,
  }));
}
