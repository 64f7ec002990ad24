import { plansOf, type Docket } from "../domain/pulls/pull-request-record.ts";
import type { Decision, Records } from "../domain/pulls/draft.ts";
import { turnsOf } from "../domain/runs/run-history.ts";
import type { Run } from "../domain/runs/run.ts";
import { subjectKey, type Subject } from "../domain/pulls/subject.ts";
import { journalWrites } from "./store/run-history.ts";
import type { Write } from "./store/keys.ts";
import { unkeptWrites } from "./store/unkept-logs.ts";
import { logAbout, type Services } from "./services.ts";

function bundleIds(docket: Docket): string[] {
  return plansOf(docket).flatMap(({ id, retired, summary }) => (retired || summary.bundleDigest === null ? [] : id));
}

/** Saves a transition, then drops the bundles that can no longer be applied. One that is missed expires. */
export async function transact<Result extends Decision & { run?: Run | undefined }>(
  { store, artifacts, operator, settings, meters, log }: Services,
  subject: Subject,
  transition: (records: Records) => Result,
  alongside?: (result: Result) => Write[],
): Promise<Result> {
  const { before, after } = await store.records.transact(subject, transition, (result, { docket }) => [
    ...journalWrites(subject, turnsOf(docket.runs, result.docket.runs, Date.now()), operator.retention.logsMs),
    ...(alongside?.(result) ?? []),
    ...unkeptWrites(result.audit, operator.retention.evidenceMs),
  ]);
  meters.runsChanged(before.docket.runs, after.docket.runs, settings.leaseMs, after.run);
  if (after.audit.length > 0) {
    const about = await logAbout({ store, log }, subjectKey(subject));
    for (const { kind, actor, stackId, planId, runId } of after.audit)
      about.info({ actor, stackId, planId, runId }, kind);
  }
  const kept = new Set(bundleIds(after.docket));
  const spent = bundleIds(before.docket).filter((id) => !kept.has(id));
  if (spent.length > 0) await artifacts.discardBundles(spent);
  return after;
}
