import { isDeepStrictEqual } from "node:util";
import type { AppliedVersion } from "../applies/versions.ts";
import { stateEntry, type RepositoryRecord } from "../holds/repository-record.ts";
import type { FinalStack } from "../pulls/final-status.ts";
import type { AffectedStack } from "../pulls/stack-status.ts";
import type { Discovery } from "../stacks/discovery.ts";
import type { Stack } from "../stacks/stack.ts";
import { audit, editState, type Draft } from "../subjects/draft.ts";
import { wasPushed, type StateFacts } from "./lineage.ts";

/** How the repository record comes to know which state is at each address. */

export function recordState(draft: Draft, stack: Stack, facts: StateFacts | null, applied: boolean): void {
  const { id: stackId, address = null } = stack;
  editState(draft, stack.state).known = { stackId, address, facts, applied, at: draft.now };
}

function identityOf(facts: StateFacts | null | undefined): unknown[] {
  return [facts?.lineage, facts?.contents];
}

/**
 * Records what plans have seen. True when an unsaved state has reached its backend: every plan of it is then void,
 * since most were made from the older state.
 */
export function noteStates(draft: Draft, all: readonly AffectedStack[]): boolean {
  let recovered = false;
  for (const { stack, movedFrom, plan, stateBlockers } of all) {
    const facts = plan?.summary.state;
    if (plan === undefined || facts === undefined) continue;
    for (const each of [stack, ...movedFrom]) {
      const { unsaved } = stateEntry(draft.repoRecord, each.state);
      if (unsaved === undefined || !wasPushed(unsaved, facts)) continue;
      const entry = editState(draft, each.state);
      delete entry.unsaved;
      entry.generation += 1;
      recordState(draft, each, facts, true);
      audit(draft, { kind: "state-recovered", stackId: each.id, planId: plan.id });
      recovered = true;
    }
    const { known } = stateEntry(draft.repoRecord, stack.state);
    const isNews = plan.plannedAt > (known?.at ?? 0) && !isDeepStrictEqual(identityOf(known?.facts), identityOf(facts));
    // If Planlock emptied the state and someone else has filled it since, its contents do not count as applied.
    const applied = known?.applied === true && known.facts?.size !== 0;
    if (isNews && facts.size > 0 && stateBlockers.length === 0) recordState(draft, stack, facts, applied);
  }
  return recovered;
}

/** After a merge, what was known of a removed stack goes to the stack that has its state, or is forgotten. */
export function followMerge(draft: Draft, judged: readonly FinalStack[]): void {
  for (const { stack, finalStatus, movedTo } of judged) {
    const { known } = stateEntry(draft.repoRecord, stack.state);
    if (known === undefined || finalStatus === "unapplied") continue;
    if (!stack.removed) {
      known.stackId = stack.id;
      continue;
    }
    const successor = movedTo === undefined ? undefined : stateEntry(draft.repoRecord, movedTo).known;
    if (successor !== undefined) successor.applied ||= known.applied;
    delete editState(draft, stack.state).known;
  }
}

/** So that a stack which a merged planlock.yml points at an empty state is blocked, and not created again. */
export function noteRerouted(draft: Draft, { rerouted = [] }: Discovery): void {
  for (const { stackId, state, address } of rerouted) {
    const { known } = stateEntry(draft.repoRecord, state);
    if (known?.applied) continue;
    const facts = known?.facts ?? null;
    editState(draft, state).known = { stackId, address, facts, applied: true, rerouted: true, at: draft.now };
  }
}

/** A repository record that was rebuilt, or that a release before lineages wrote, learns from the history what was applied. */
export function withEarlierApplies(
  repoRecord: RepositoryRecord,
  versions: readonly AppliedVersion[],
): RepositoryRecord {
  const states = { ...repoRecord.states };
  for (const [state, entry] of Object.entries(states)) {
    if (entry.starts > repoRecord.since) states[state] = { lastApply: { binaryVersion: "" }, ...entry };
  }
  for (const { state, stackId, at, removed } of versions) {
    if (removed || states[state]?.known !== undefined) continue;
    const known = { stackId, address: null, facts: null, applied: true, at };
    states[state] = { lastApply: { binaryVersion: "" }, ...stateEntry(repoRecord, state), known };
  }
  return { ...repoRecord, states, knowsEarlierApplies: true };
}
