import { applyBranch } from "../approval/pull-request-rules.ts";
import { type BlockerMessage, toMessage } from "../blockers/blocker.ts";
import { afterMerge } from "../blockers/wordings/pulls.ts";
import { holdsOf, stateEntry, type Hold } from "../holds/repository-record.ts";
import { releaseHold } from "../holds/take-holds.ts";
import { entryOf, plansOf } from "../plans/entry.ts";
import { requestDiscovery } from "../stacks/request-discovery.ts";
import type { StackOrList } from "../stacks/target-list.ts";
import { followMerge, noteRerouted } from "../states/record-lineages.ts";
import { audit, dropRuns, editState, type Draft } from "../subjects/draft.ts";
import { lastFound } from "../subjects/shared-fields.ts";
import { finalStatuses, type FinalStack } from "./final-status.ts";
import type { Ending } from "./pull-request-record.ts";
import { currentDiscovery, wantedDiscovery, type RuleContext } from "./rule-context.ts";

/** Well within the time that an ended record is kept, so that no merge is judged again without its records. */
const JUDGE_MERGES_FOR_MS = 7 * 24 * 60 * 60 * 1000;

function keepHold(draft: Draft, hold: Hold, status: "orphaned" | "diverged"): void {
  if (hold.status !== status) audit(draft, { kind: `hold-${status}`, stackId: hold.stackId });
  hold.status = status;
}

function end(
  draft: Draft,
  kind: Ending["kind"],
  judged: readonly FinalStack[],
  warnings: BlockerMessage[],
  quietly = false,
): void {
  const shown = judged.filter(
    ({ stack, finalStatus, movedTo }) =>
      movedTo === undefined && (stack.kind !== "targets" || finalStatus === "unapplied"),
  );
  const stacks = shown.map(({ stack, finalStatus }) => {
    const counts = finalStatus === "abandoned" ? undefined : entryOf(draft.record, stack.state).plan?.summary.counts;
    return { id: stack.id, finalStatus, counts: counts ?? null };
  });
  draft.record.ending = { kind, stacks, warnings, reported: quietly || warnings.length === 0 };
  for (const plan of plansOf(draft.record)) plan.retired = true;
}

function close(draft: Draft & RuleContext): void {
  const judged = finalStatuses(draft, draft.facts.number, lastFound(draft.record));
  for (const held of holdsOf(draft.repoRecord, draft.facts.number)) {
    if (held.hold.apply === null) releaseHold(draft, held);
    else keepHold(draft, held.hold, "orphaned");
  }
  end(draft, "closed", judged, []);
}

function unapplied({ id, removed }: StackOrList): BlockerMessage {
  return toMessage({ code: "merged-unapplied", stackId: id, stack: id, removed });
}

/** A branch that nothing is applied from expects no apply, and a merge into it catches no state up. */
function merge(draft: Draft & RuleContext): void {
  const { facts, repoRecord } = draft;
  requestDiscovery(draft, wantedDiscovery(draft));
  const current = currentDiscovery(draft);
  if (current.kind === "pending") return;
  const judged = finalStatuses(draft, facts.number, current.kind === "found" ? current.found : undefined);
  const counting = judged.filter(({ stack }) => applyBranch(facts, stack).length === 0);
  const missed = counting.filter((each) => each.finalStatus === "unapplied").map(({ stack }) => stack);
  const caughtUp = new Set(counting.filter((each) => each.finalStatus !== "unapplied").map(({ stack }) => stack.state));
  // A later release may know an address better, and so give a held state another id.
  const listed = new Set(judged.map(({ stack }) => stack.state));
  const caughtUpIds = new Set(counting.flatMap(({ stack }) => (caughtUp.has(stack.state) ? stack.id : [])));
  for (const { state, hold } of holdsOf(repoRecord, facts.number)) {
    if (!listed.has(state) && caughtUpIds.has(hold.stackId)) caughtUp.add(state);
  }
  followMerge(draft, counting);
  if (current.kind === "found") noteRerouted(draft, current.found);
  for (const held of holdsOf(repoRecord, facts.number)) {
    const untouched = held.hold.apply === null && !missed.some(({ state }) => state === held.state);
    if (untouched || caughtUp.has(held.state)) releaseHold(draft, held);
    else keepHold(draft, held.hold, "diverged");
  }
  for (const state of caughtUp) {
    if (stateEntry(repoRecord, state).unlockedFrom === facts.number) editState(draft, state).unlockedFrom = null;
  }
  const mode = facts.limits.planOnly && { detail: "plan-only mode" };
  for (const stack of missed) audit(draft, { kind: "merged-unapplied", stackId: stack.id, ...mode });
  if (current.kind === "failed") audit(draft, { kind: "merged-unapplied", detail: "what merged could not be read" });
  const warnings = current.kind === "failed" ? current.blockers.map(afterMerge) : missed.map(unapplied);
  // In plan-only mode every merge is unapplied, so it gets no warning comment.
  if (facts.limits.planOnly && warnings.length > 0)
    end(draft, "merged", judged, [toMessage({ code: "plan-only", merged: true })], true);
  else end(draft, "merged", judged, warnings);
}

/** A pull request that merged before Planlock's records begin may well have been applied. */
function mergedBeforeRecords({ record, repoRecord, facts, now }: RuleContext): boolean {
  const mergedAt = facts.merge?.at ?? now;
  const untouched =
    record.discovery === null && record.runs.length === 0 && holdsOf(repoRecord, facts.number).length === 0;
  return untouched && (mergedAt < repoRecord.since || mergedAt < now - JUDGE_MERGES_FOR_MS);
}

/**
 * Drops the runs of a closed or merged pull request. Once none of its applies is running, releases or keeps its holds.
 */
export function endPullRequest(draft: Draft & RuleContext): void {
  const { record, facts } = draft;
  delete draft.repoRecord.waits[facts.number];
  delete record.watchedChecks;
  if (record.ending?.kind === facts.state) return;
  dropRuns(draft, (run) => facts.state === "closed" || run.task.kind !== "discover");
  if (record.runs.some((run) => run.phase === "started")) return;
  if (facts.state === "closed") close(draft);
  else if (mergedBeforeRecords(draft)) end(draft, "merged", [], []);
  else merge(draft);
}
