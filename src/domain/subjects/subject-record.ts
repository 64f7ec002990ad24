import type { DriftRecord } from "../drift/record.ts";
import type { RepositoryRecord } from "../holds/repository-record.ts";
import type { BaseRecord, MergeQueueRecord } from "../merges/records.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import type { SubjectKind } from "./subject.ts";

interface RecordsByKind {
  pull: PullRequestRecord;
  drift: DriftRecord;
  "merge-queue": MergeQueueRecord;
  base: BaseRecord;
}
export type RecordOf<Kind extends SubjectKind> = RecordsByKind[Kind];
export type SubjectRecord = RecordOf<SubjectKind>;

/** A subject's own record, and the one that its repository shares. Without a `Kind`, it is a pull request's. */
export interface BothRecords<Kind extends SubjectKind = "pull"> {
  record: RecordOf<Kind>;
  repoRecord: RepositoryRecord;
}

/** The subjects that plan stacks and read outputs. */
export type PlanningKind = "pull" | "drift";
export type PlanningRecord = RecordOf<PlanningKind>;

/**
 * Only pull requests have revisions, so the runs of other subjects are all bound to this one. A push to the default
 * branch voids just the drift checks whose inputs it changes, or a busy branch would never finish one.
 */
export const ONLY_REVISION = 1;

/** The revision that new runs are bound to, and that a result must have to count. */
export function revisionOf(record: SubjectRecord): number {
  return record.kind === "pull" ? (record.revision?.serial ?? 0) : ONLY_REVISION;
}

export function hasEnded(record: SubjectRecord): boolean {
  return record.kind === "pull" ? record.ending !== null : record.ended;
}

/** The branch that the subject's code is on, or is to be merged into. Undefined before its first reconcile. */
export function baseRefOf(record: SubjectRecord): string | undefined {
  return record.kind === "pull" ? record.revision?.baseRef : record.head?.branch;
}
