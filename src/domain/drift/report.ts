import { type Hold, type RepositoryRecord, holdFinder } from "../holds/repository-record.ts";
import { RETRY_AFTER_MS } from "./decide.ts";
import type { Check, Verdict, DriftRecord } from "./record.ts";

/** To spare notifications, the issue is written once all due checks have ended, or after this long. */
const REPORT_AFTER_MS = 10 * 60_000;

export interface Finding {
  stackId: string;
  /** Null until its first check. */
  verdict: Exclude<Verdict, { kind: "clean" }> | null;
  heldBy: Pick<Hold, "pull" | "status" | "stackId"> | null;
}

export interface DriftReport {
  /** `unsure` opens no issue and closes none: nothing is known to be wrong, and not all is known to be right. */
  level: "trouble" | "unsure" | "clean" | "off";
  /** Every scheduled stack that is not known to be clean. */
  findings: Finding[];
  fault: string | null;
}

export function driftReport(record: DriftRecord, repoRecord: RepositoryRecord, scheduled: boolean): DriftReport {
  if (!scheduled) return { level: "off", findings: [], fault: null };
  const { checks, fault } = record;
  const holdOn = holdFinder(repoRecord);
  const findings = Object.entries(checks)
    .flatMap(([state, { stackId, last }]): Finding[] => {
      const verdict = last?.verdict ?? null;
      const hold = holdOn({ state, id: stackId });
      const heldBy = hold ? { pull: hold.pull, status: hold.status, stackId: hold.stackId } : null;
      return verdict?.kind === "clean" ? [] : [{ stackId, verdict, heldBy }];
    })
    .toSorted((a, b) => (a.stackId < b.stackId ? -1 : 1));
  const trouble = fault !== null || findings.some(({ verdict }) => verdict !== null);
  const unsure = findings.length > 0 || record.outdatedSince !== null;
  return { level: trouble ? "trouble" : unsure ? "unsure" : "clean", findings, fault: fault?.reason ?? null };
}

/** The checks that are due and can be made. */
export function checksUnderWay(record: DriftRecord, repoRecord: RepositoryRecord): Check[] {
  const { checks, fault } = record;
  const holdOn = holdFinder(repoRecord);
  return Object.entries(fault === null ? checks : {}).flatMap(([state, check]) =>
    check.dueSince !== null && holdOn({ state, id: check.stackId }) === undefined ? check : [],
  );
}

/** When the issue may next be written. */
export function reportableAt(record: DriftRecord, repoRecord: RepositoryRecord, scheduled: boolean): number {
  const { trouble } = record.issue;
  const begun = [
    ...checksUnderWay(record, repoRecord).map(({ dueSince }) => dueSince),
    scheduled ? record.outdatedSince : null,
  ];
  const earliest = Math.min(...begun.map((since) => since ?? Infinity));
  return Math.max(earliest === Infinity ? 0 : earliest + REPORT_AFTER_MS, trouble ? trouble.at + RETRY_AFTER_MS : 0);
}

/**
 * When the drift checks next need a reconcile though nothing wakes them. A queued run may be waiting for a spare slot.
 */
export function nextDriftWakeTime(
  record: DriftRecord,
  reportAt: number,
  leaseMs: number,
  now: number,
): number | undefined {
  const { checks, fault } = record;
  const times = [
    ...record.runs.map(({ notBefore }) => (notBefore > now ? Math.min(notBefore, now + leaseMs) : now + leaseMs)),
    ...Object.values(checks).flatMap(({ nextAt, dueSince }) => (dueSince === null ? nextAt : [])),
    ...(fault === null ? [] : [fault.at + RETRY_AFTER_MS]),
    reportAt,
  ].filter((time) => time > now);
  return record.ended || times.length === 0 ? undefined : Math.min(...times);
}
