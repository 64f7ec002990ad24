import { toMessage } from "../blockers/blocker.ts";
import { holdsOf } from "../holds/repository-record.ts";
import { reusableAfter } from "../plans/reuse.ts";
import { dropRuns, editEntry, type Draft } from "../subjects/draft.ts";
import { isAtRevision } from "./rule-context.ts";

/**
 * A pull request with holds and no record has outlived its database. Only its holds tell of an apply that was
 * running.
 */
function haltForgottenApplies(draft: Draft): void {
  for (const { state, hold } of holdsOf(draft.repoRecord, draft.subject.number)) {
    if (hold.apply !== null) editEntry(draft, state).changedOutputs = "all";
    if (hold.apply?.outcome !== "unknown") continue;
    const blockers = [toMessage({ code: "apply-unknown", stack: hold.stackId, run: null })];
    editEntry(draft, state).halt = { kind: "apply-unknown", blockers };
  }
}

/** A push or a retarget unbinds older plans. Only a push also lifts the halt that a failed or lost apply left. */
export function noteRevision(draft: Draft, at: { head: string; baseRef: string }): void {
  const { record } = draft;
  const previous = record.revision;
  if (isAtRevision(record, at)) return;
  record.revision = { serial: (previous?.serial ?? 0) + 1, head: at.head, baseRef: at.baseRef };
  if (previous === null) return haltForgottenApplies(draft);
  const reusable = previous.baseRef === at.baseRef ? reusableAfter(record, previous) : undefined;
  if (reusable !== undefined) record.revision.reusable = reusable;
  record.freezeOverrides = [];
  delete record.watchedChecks;
  dropRuns(draft, (run) => run.task.kind !== "apply");
  for (const entry of Object.values(record.entries)) {
    if (previous.head !== at.head || entry.halt?.kind === "cancelled") entry.halt = null;
  }
}
