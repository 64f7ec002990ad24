import type { RepositoryRecord } from "../domain/holds/repository-record.ts";
import { plansOf } from "../domain/plans/entry.ts";
import type { Run } from "../domain/runs/run.ts";
import { runHistoryChanges } from "../domain/runs/run-history.ts";
import type { Decision, Records } from "../domain/subjects/draft.ts";
import { subjectKey, driftSubject, type SubjectKind, type SubjectOf } from "../domain/subjects/subject.ts";
import type { SubjectRecord } from "../domain/subjects/subject-record.ts";
import { logAbout, type Services } from "./services.ts";
import type { Write } from "./store/keys.ts";
import { pendingLogWrites } from "./store/pending-logs.ts";
import { runHistoryWrites } from "./store/run-history.ts";

function bundleIds(record: SubjectRecord): string[] {
  // Drift checks make only previews, which have no bundle.
  if (record.kind !== "pull") return [];
  return plansOf(record).flatMap(({ id, retired, summary }) => (retired || summary.bundleDigest === null ? [] : id));
}

/** Saves a transition, then drops the bundles that can no longer be applied. One that is missed expires. */
export async function transact<Kind extends SubjectKind, Result extends Decision<Kind> & { run?: Run | undefined }>(
  { store, artifacts, operator, settings, meters, log }: Services,
  subject: SubjectOf<Kind>,
  transition: (records: Records<Kind>) => Result,
  alongside?: (result: Result) => Write[],
): Promise<Result> {
  const { before, after } = await store.records.transact<Kind, Result>(subject, transition, (result, { record }) => [
    ...runHistoryWrites(
      subject,
      runHistoryChanges(record.runs, result.record.runs, Date.now()),
      operator.retention.logsMs,
    ),
    ...(alongside?.(result) ?? []),
    ...pendingLogWrites(result.audit, operator.retention.evidenceMs),
  ]);
  meters.runsChanged(before.record.runs, after.record.runs, settings.leaseMs, after.run);
  if (after.audit.length > 0) {
    const about = await logAbout({ store, log }, subjectKey(subject));
    for (const { kind, actor, stackId, planId, runId } of after.audit)
      about.info({ actor, stackId, planId, runId }, kind);
  }
  const kept = new Set(bundleIds(after.record));
  const spent = bundleIds(before.record).filter((id) => !kept.has(id));
  if (spent.length > 0) await artifacts.discardBundles(spent);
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
