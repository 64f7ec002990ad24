import { createHash } from "node:crypto";
import type { AuditEvent } from "../audit/audit.ts";
import { copyOf } from "../collections/json.ts";
import { stateEntry, type StateEntry } from "../holds/repository-record.ts";
import { entryOf, type Entry } from "../plans/entry.ts";
import { poolOf, stateOf, type Run, type Task, type TaskOf } from "../runs/run.ts";
import { subjectKey, type SubjectKind, type SubjectOf } from "./subject.ts";
import type { PlanningKind, SubjectRecord, BothRecords } from "./subject-record.ts";

/** The stored facts that one transaction reads. Without a `Kind`, these types are a pull request's. */
export interface Records<Kind extends SubjectKind = "pull"> extends BothRecords<Kind> {
  subject: SubjectOf<Kind>;
  /** Random, and new for each transaction. Run ids are drawn from it, which keeps every transition pure. */
  seed: string;
}

/** What one transaction writes, all of it or none. */
export interface Decision<Kind extends SubjectKind = "pull"> extends BothRecords<Kind> {
  audit: AuditEvent[];
}

/** A private copy of the records, which the steps of one transition change in place. */
export interface Draft<Kind extends SubjectKind = "pull"> extends Records<Kind>, Decision<Kind> {
  now: number;
}

export function isDraftOf<Kind extends SubjectKind>(draft: Draft<SubjectKind>, ...kinds: Kind[]): draft is Draft<Kind> {
  return kinds.some((kind) => kind === draft.record.kind);
}

/** For the result of a run that only these kinds of subject queue. */
export function asDraftOf<Kind extends SubjectKind>(draft: Draft<SubjectKind>, ...kinds: Kind[]): Draft<Kind> {
  if (isDraftOf(draft, ...kinds)) return draft;
  throw new Error(`The record of ${subjectKey(draft.subject)} has a run that its subject never queues.`);
}

/** The discovery and the runs' tasks, which are most of a record, are shared: a step replaces them whole or not at all. */
export function copyRecord<Copied extends SubjectRecord>(record: Copied): Copied {
  const rest: Copied = copyOf({ ...record, discovery: null, runs: [] });
  return { ...rest, discovery: record.discovery, runs: record.runs.map((run) => ({ ...run })) };
}

export function beginDraft<Kind extends SubjectKind>(
  { subject, record, repoRecord, seed }: Records<Kind>,
  now: number,
): Draft<Kind> {
  return { subject, record: copyRecord(record), repoRecord: copyOf(repoRecord), seed, audit: [], now };
}

/** A plan's claim or result changes only its own run and entry, so those of the other stacks are not copied. */
export function beginRunDraft(records: Records<SubjectKind>, runId: string, now: number): Draft<SubjectKind> {
  const { subject, record, repoRecord, seed } = records;
  const own = record.runs.find(({ id }) => id === runId);
  if (own?.task.kind !== "plan" || !("entries" in record)) return beginDraft(records, now);
  const { state } = own.task.stack;
  const entries = { ...record.entries, ...(state in record.entries && { [state]: copyOf(entryOf(record, state)) }) };
  const runs = record.runs.map((run) => (run === own ? { ...run } : run));
  const rest = copyRecord({ ...record, entries: {}, runs: [] });
  return { subject, record: { ...rest, entries, runs }, repoRecord, seed, audit: [], now };
}

export function conclude<Kind extends SubjectKind>({ record, repoRecord, audit }: Draft<Kind>): Decision<Kind> {
  return { record, repoRecord, audit };
}

/** Drift checks are left out: nobody asks for them, they change nothing, and they would bury the events that do. */
export function audit(draft: Draft<PlanningKind>, event: Omit<AuditEvent, "v" | "at" | "pull" | "head">): void {
  if (!isDraftOf(draft, "pull")) return;
  const { now, subject, record } = draft;
  draft.audit.push({ v: 1, at: now, pull: subject.number, head: record.revision?.head ?? null, ...event });
}

export function editEntry(draft: Draft<PlanningKind>, state: string): Entry {
  return (draft.record.entries[state] = entryOf(draft.record, state));
}

export function editState(draft: Draft, state: string): StateEntry {
  return (draft.repoRecord.states[state] = stateEntry(draft.repoRecord, state));
}

export function queueRun(
  draft: Draft<SubjectKind>,
  task: Task,
  again?: Pick<Run, "attempt" | "setback" | "notBefore">,
): void {
  draft.seed = createHash("sha256").update(draft.seed).digest("hex");
  draft.record.runs.push({
    id: draft.seed.slice(0, 12),
    task,
    phase: "queued",
    lease: null,
    attempt: 1,
    setback: null,
    notBefore: draft.now,
    silentSince: null,
    cancelled: false,
    ...again,
  });
}

/** A worker that has a dropped run learns of it at its next heartbeat. An apply that has started is never dropped. */
export function dropRuns(draft: Draft<SubjectKind>, unwanted: (run: Run) => boolean): void {
  draft.record.runs = draft.record.runs.filter(
    (run) => run.phase === "started" || run.phase === "lost" || !unwanted(run),
  );
}

/** Leaves one run of a kind for the state of each of `tasks`, and no other. One stays if it is in the right pool and `fits`. */
export function keepRuns<Kind extends "plan" | "read" | "inspect" | "probe">(
  draft: Draft<PlanningKind>,
  kind: Kind,
  tasks: readonly TaskOf<Kind>[],
  fits: (going: TaskOf<Kind>, fresh: TaskOf<Kind>) => boolean,
): void {
  const wanted = new Map(tasks.map((task) => [stateOf({ task }), task]));
  const isOfKind = (task: Task): task is TaskOf<Kind> => task.kind === kind;
  const serves = (run: Run): boolean => {
    const [{ task }, fresh] = [run, wanted.get(stateOf(run))];
    return isOfKind(task) && fresh !== undefined && poolOf(task) === poolOf(fresh) && fits(task, fresh);
  };
  dropRuns(draft, (run) => isOfKind(run.task) && !serves(run));
  const served = new Set(draft.record.runs.filter(serves).map(stateOf));
  for (const [state, task] of wanted) if (!served.has(state)) queueRun(draft, task);
}

export function forgetRun(draft: Draft<SubjectKind>, run: Run): void {
  draft.record.runs = draft.record.runs.filter((other) => other !== run);
}
