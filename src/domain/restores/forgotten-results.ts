import { failureBlockers, unsavedBy } from "../applies/apply-results.ts";
import { toMessage } from "../blockers/blocker.ts";
import { holdsOf } from "../holds/repository-record.ts";
import type { Outcome } from "../runs/outcome.ts";
import { audit, beginDraft, conclude, editEntry, editState, type Decision, type Records } from "../subjects/draft.ts";

/**
 * The result of an apply that only a marker told of. It ends the doubt, and above all it keeps a state that could not
 * be saved. Which plan was applied is not known, so only a new plan can show that nothing is left to do.
 */
export function acceptForgottenResult(
  records: Records,
  runId: string,
  outcome: Extract<Outcome, { kind: "applied" | "apply-failed" | "apply-unknown" }>,
  now: number,
): Decision & { accepted: boolean } {
  const draft = beginDraft(records, now);
  const held = holdsOf(draft.repoRecord, draft.subject.number).find(({ hold }) => hold.apply?.runId === runId);
  const apply = held?.hold.apply;
  if (held === undefined || apply?.digest !== null) return { ...conclude(draft), accepted: false };
  const state = editState(draft, held.state);
  audit(draft, { kind: outcome.kind, stackId: held.hold.stackId, runId });
  state.generation += 1;
  // A repeat of the result then finds nothing.
  apply.runId = null;
  if (outcome.kind !== "apply-unknown") apply.outcome = "failed";
  const entry = editEntry(draft, held.state);
  if (outcome.kind === "applied") entry.halt = null;
  else {
    const unsaved = unsavedBy(runId, outcome, held.hold.takenAt);
    if (unsaved !== undefined) state.unsaved = unsaved;
    entry.halt = {
      kind: outcome.kind,
      blockers: failureBlockers(runId, held.hold.stackId, outcome, unsaved).map(toMessage),
    };
  }
  return { ...conclude(draft), accepted: true };
}
