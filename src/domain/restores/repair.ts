import { copyOf } from "../collections/json.ts";
import type { Mark, Marker } from "../holds/marker.ts";
import { plansHash } from "../holds/marks.ts";
import { holdsOf, stateEntry, type RepositoryRecord } from "../holds/repository-record.ts";
import { plansOf } from "../plans/entry.ts";
import { unstartedSteps, type PullRequestRecord } from "../pulls/pull-request-record.ts";
import { audit, conclude, copyRecord, dropRuns, editState, type Decision, type Draft } from "../subjects/draft.ts";
import type { PullSubject } from "../subjects/subject.ts";
import { withAnswers } from "./answered-commands.ts";
import { dropApplies, haltUnknown, repairMark, repairReleases } from "./repair-holds.ts";

export type Evidence =
  /** A signed marker that this database never made. */
  | { kind: "newer"; marker: Marker }
  /**
   * Nothing signed shows that the applies which the records have waiting never started. `marks` are those of a marker
   * that no key vouches for.
   */
  | { kind: "unproven"; marks: readonly Mark[] };

export interface Behind {
  subject: PullSubject;
  record: PullRequestRecord;
  evidence: Evidence;
  /** The ids of the commands that have an answer on GitHub. */
  answered: ReadonlySet<string>;
}

const CAUSES: Record<Evidence["kind"], string> = {
  newer: "its marker on GitHub is newer than the database",
  unproven: "its marker on GitHub is missing or was edited",
};

/** A waiting apply may have run meanwhile, whatever else has happened, so none is ever resumed. */
function doubtWaitingApplies(draft: Draft): void {
  for (const { step } of unstartedSteps(draft.record)) {
    const code = draft.record.entries[step.state]?.plan?.code ?? null;
    dropApplies(draft, step.state);
    haltUnknown(draft, { ...step, code: null });
    const { hold } = editState(draft, step.state);
    if (hold?.pull === draft.subject.number) hold.apply = { outcome: "unknown", runId: null, digest: null, code };
  }
}

/** The merge was judged on records that are gone. Judging it again would report what was applied as unapplied. */
function keepMerge(draft: Draft): void {
  const { record } = draft;
  dropRuns(draft, () => true);
  for (const plan of plansOf(record)) plan.retired = true;
  for (const { hold } of holdsOf(draft.repoRecord, draft.subject.number)) hold.status = "diverged";
  record.discovery = null;
  record.ending = { kind: "merged", stacks: [], warnings: [], reported: true, restored: true };
}

function follow(draft: Draft, shown: Marker): void {
  const { record } = draft;
  for (const mark of shown.marks) repairMark(draft, mark);
  // Whoever has approved or commented since was looking at other plans.
  if (shown.plans !== plansHash(record))
    for (const plan of plansOf(record)) Object.assign(plan, { publishedAt: null, approvableSince: null });
  if (shown.merged && record.ending?.kind !== "merged") keepMerge(draft);
  record.marker = shown;
}

/**
 * Brings the records of a database that has gone back up to what GitHub shows. Whatever the evidence does not
 * contradict is kept. Every decision has the same repository record.
 */
export function repairRecords(
  stored: RepositoryRecord,
  behind: readonly Behind[],
  now: number,
): (Decision & { subject: PullSubject })[] {
  const repoRecord = copyOf(stored);
  const repairs = behind.map(({ subject, record, ...found }) => {
    const draft: Draft = { subject, record: copyRecord(record), repoRecord, seed: "", audit: [], now };
    audit(draft, { kind: "records-repaired", detail: CAUSES[found.evidence.kind] });
    return { draft, ...found };
  });
  for (const { draft, evidence } of repairs) if (evidence.kind === "newer") repairReleases(draft, evidence.marker);
  for (const { draft, evidence } of repairs) if (evidence.kind === "newer") follow(draft, evidence.marker);
  return repairs.map(({ draft, evidence, answered }) => {
    // Anyone who can edit a comment can write such marks, so they only ever fill a gap.
    for (const mark of evidence.kind === "unproven" ? evidence.marks : [])
      if (stateEntry(repoRecord, mark.state).hold === null) repairMark(draft, mark);
    doubtWaitingApplies(draft);
    return { ...conclude(draft), record: withAnswers(draft.record, answered), subject: draft.subject };
  });
}
