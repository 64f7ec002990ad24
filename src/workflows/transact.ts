import { plansOf, type Docket } from "../core/docket.ts";
import type { Decision, Records } from "../core/draft.ts";
import { turnsOf } from "../core/journal.ts";
import { poolOf } from "../core/run.ts";
import { subjectKey, type Subject } from "../core/subject.ts";
import { journalWrites } from "../store/journal.ts";
import type { Write } from "../store/keys.ts";
import { unkeptWrites } from "../store/unkept-logs.ts";
import { logAbout, type Services } from "./services.ts";

function bundleIds(docket: Docket): string[] {
  return plansOf(docket).flatMap(({ id, retired, summary }) => (retired || summary.bundleDigest === null ? [] : id));
}

/** Saves a transition, then drops the bundles that can no longer be applied. One that is missed expires. */
export async function transact<Result extends Decision>(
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
  meters.runsChanged(before.docket.runs, after.docket.runs, settings.leaseMs);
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

/**
 * Applies go before discoveries and readings, and those before plans.
 * A pull request's hundredth plan waits for every other's first. Returns the pools that have runs waiting and no worker.
 */
export async function offerRuns({ runs }: Services, subject: Subject, docket: Docket): Promise<string[]> {
  const now = Date.now();
  const due = docket.runs.filter((run) => run.phase === "queued" && run.notBefore <= now);
  return runs.offer(
    due.map(({ id, task }, position) => ({
      ticket: { v: 1, subject: subjectKey(subject), runId: id },
      pool: poolOf(task),
      priority: { apply: 1, discover: 2, read: 2, probe: 2, plan: 3 + position }[task.kind],
    })),
  );
}
