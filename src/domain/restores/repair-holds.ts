import { toMessage } from "../blockers/blocker.ts";
import type { Mark, Marker, Release } from "../holds/marker.ts";
import { holdFrom, lostState } from "../holds/marks.ts";
import { holdsOf, stateEntry, type Hold } from "../holds/repository-record.ts";
import { releaseHold } from "../holds/take-holds.ts";
import { openSteps } from "../pulls/pull-request-record.ts";
import { noteRevision } from "../pulls/revision.ts";
import { stateOf } from "../runs/run.ts";
import { audit, editEntry, editState, type Draft } from "../subjects/draft.ts";

/** What a marker that the database never made says about each state. It never makes a stack count as applied. */

/** An apply that the records lack may have run. No earlier plan of the state, and no approval of one, counts any more. */
function noteLostApply(draft: Draft, state: string): void {
  const shared = editState(draft, state);
  shared.generation += 1;
  shared.starts += 1;
  const entry = editEntry(draft, state);
  if (entry.plan !== null) entry.plan.retired = true;
  entry.changedOutputs = "all";
}

/** Ends what the records have under way on the state. A worker that has not started then gets no leave to. */
export function dropApplies(draft: Draft, state: string): void {
  const { record } = draft;
  const applies = record.runs.filter((run) => run.task.kind === "apply" && stateOf(run) === state);
  record.runs = record.runs.filter((run) => !applies.includes(run));
  for (const { id: runId, phase, task } of applies) {
    if (phase === "started" && task.kind === "apply")
      audit(draft, { kind: "apply-unknown", stackId: task.stack.id, planId: task.planId, runId });
  }
  for (const { step } of openSteps(record))
    if (step.state === state) step.result = { kind: "unknown", blockers: [toMessage({ code: "records-restored" })] };
}

/** Only a person may have a stack planned again whose apply may still be running, or may have been cut short. */
export function haltUnknown(draft: Draft, { state, stackId, code }: Pick<Mark, "state" | "stackId" | "code">): void {
  noteLostApply(draft, state);
  // A push lifts a halt, so the pushes that came before the apply are entered first.
  const { revision } = draft.record;
  if (revision !== null && code?.head) noteRevision(draft, { head: code.head, baseRef: revision.baseRef });
  const blockers = [toMessage({ code: "apply-unknown", stack: stackId, run: null })];
  editEntry(draft, state).halt = { kind: "apply-unknown", blockers };
}

function repairRelease(draft: Draft, { state, takenAt, applied, unlocked, unsaved }: Release): void {
  const { hold } = stateEntry(draft.repoRecord, state);
  if (hold?.pull === draft.subject.number && hold.takenAt <= takenAt) {
    dropApplies(draft, state);
    releaseHold(draft, { state, hold });
  }
  if (applied) noteLostApply(draft, state);
  if (unlocked) editState(draft, state).unlockedFrom = draft.subject.number;
  if (unsaved) editState(draft, state).unsaved ??= lostState(takenAt);
}

/** Those that the records know of change nothing. */
export function repairReleases(draft: Draft, shown: Marker): void {
  const own = draft.record.marker;
  const known = new Set(own?.released.map(({ state, takenAt }) => `${state} ${takenAt}`));
  for (const release of shown.released)
    if (!known.has(`${release.state} ${release.takenAt}`)) repairRelease(draft, release);
  if (own !== undefined) return;
  // No marker lists the release of a hold that was imported, and ended before it had one.
  const marked = new Set(shown.marks.map(({ state }) => state));
  for (const { state, hold } of holdsOf(draft.repoRecord, draft.subject.number))
    if (!marked.has(state)) repairRelease(draft, { state, takenAt: hold.takenAt, applied: true });
}

/** Whether the hold says all that the mark does. It can say more, when a result has come since the restore. */
function covers({ takenAt, apply }: Hold, mark: Mark): boolean {
  if (takenAt !== mark.takenAt) return takenAt > mark.takenAt;
  if (mark.phase === "held" || apply === null) return mark.phase === "held" && apply === null;
  const hasEnded = apply.outcome === "applied" || apply.outcome === "failed";
  if (mark.phase === "ended") return hasEnded && apply.runId === (mark.run ?? null);
  return mark.run === undefined ? apply.outcome === "unknown" && apply.runId === null : apply.runId === mark.run;
}

/** After every pull request's releases. Of two holds on one state, the later wins, since a marker can linger. */
export function repairMark(draft: Draft, mark: Mark): void {
  const [{ state, stackId }, pull] = [mark, draft.subject.number];
  const shared = editState(draft, state);
  const { hold } = shared;
  if (hold?.pull === pull && covers(hold, mark)) return;
  dropApplies(draft, state);
  if (mark.phase === "applying") haltUnknown(draft, mark);
  else if (mark.phase === "ended" || hold?.apply) noteLostApply(draft, state);
  if (mark.phase === "ended") editEntry(draft, state).halt = null;
  if (mark.unsaved) shared.unsaved ??= lostState(mark.takenAt);
  if (hold !== null && hold.pull !== pull) {
    if (hold.takenAt > mark.takenAt) return;
    releaseHold(draft, { state, hold });
  }
  if (hold?.pull !== pull) audit(draft, { kind: "hold-taken", stackId, detail: "from its marker on GitHub" });
  shared.hold = holdFrom(pull, mark);
}
