import { type Blocker, fromStored } from "../blockers/blocker.ts";
import type { DestroyDoubt } from "../blockers/wordings/plans.ts";
import type { UnexpectedState } from "../blockers/wordings/states.ts";
import { stateEntry, type RepositoryRecord } from "../holds/repository-record.ts";
import type { PlanSummary } from "../plans/changes.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import type { Discovery } from "../stacks/discovery.ts";
import type { Stack } from "../stacks/stack.ts";
import type { BothRecords } from "../subjects/subject-record.ts";
import { isOlderCopy, isSameState, wasPushed, type KnownState, type StateFacts } from "./lineage.ts";
import { asInBase, inspected, relativeOf } from "./moves.ts";

/** The rules that keep a stack from being planned against any state but its own. */

/**
 * Finds what Planlock last applied to a stack: at its address, or else under its name, as when the default branch's
 * settings have moved it. A state that belongs to a stack of this pull request is never found by name.
 */
export function lastApplies(repoRecord: RepositoryRecord, found: Discovery): (stack: Stack) => KnownState | undefined {
  const listed = new Set(found.stacks.map(({ state }) => state));
  const byName = new Map<string, KnownState>();
  for (const [state, { known }] of Object.entries(repoRecord.states)) {
    if (known?.applied !== true || listed.has(state)) continue;
    if (known.at >= (byName.get(known.stackId)?.at ?? 0)) byName.set(known.stackId, known);
  }
  return ({ state, id }) => {
    const { known } = stateEntry(repoRecord, state);
    return known?.applied ? known : byName.get(id);
  };
}

function whyUnexpected(stack: Stack, known: KnownState, facts: StateFacts): UnexpectedState | undefined {
  const { formerAddress, removed } = stack;
  const { address, rerouted = false } = known;
  if (address === null && formerAddress !== undefined) return { why: "checkout-renamed", formerAddress };
  const moved = address !== null && address !== stack.address;
  if (known.facts?.size === 0 || (rerouted && !moved)) return undefined;
  const last = { address, moved, rerouted };
  if (facts.size === 0) return { why: "empty", last, removed };
  if (known.facts === null) return undefined;
  if (isOlderCopy(facts, known.facts)) return { why: "older-than-applied", last };
  return isSameState(known.facts, facts) ? undefined : { why: "another", last };
}

/** `stacks` are a stack and those that it moved from. `facts` are those of the state that its plan was made from. */
export function expectedState(
  repoRecord: RepositoryRecord,
  stacks: readonly [Stack, ...Stack[]],
  lastApply: (stack: Stack) => KnownState | undefined,
  facts: StateFacts | undefined,
): Blocker[] {
  const [stack] = stacks;
  for (const { state } of stacks) {
    const { unsaved } = stateEntry(repoRecord, state);
    if (unsaved !== undefined && !(facts && wasPushed(unsaved, facts)))
      return [{ code: "state-not-saved", stack: stack.id, unsaved }];
  }
  const last = stacks.map(lastApply).find((known) => known !== undefined);
  const cause = last && facts && whyUnexpected(stack, last, facts);
  return cause === undefined ? [] : [{ code: "unexpected-state", stack, ...cause }];
}

/**
 * Where discovery knows only part of an address, the plan's state must be the one that the base branch's code leads to.
 */
export function sameStateAsBase(records: BothRecords, stack: Stack, facts: StateFacts | undefined): Blocker[] {
  const before = asInBase(records, stack);
  const result = before && records.record.inspections?.[before.state]?.result;
  if (result === undefined || facts === undefined) return [];
  if (result.kind === "failed")
    return [{ code: "unexpected-state", stack, why: "base-unreadable" }, ...fromStored(result.blockers.slice(1))];
  if (result.facts.size === 0 || isSameState(result.facts, facts)) return [];
  return [{ code: "unexpected-state", stack, why: "differs-from-base", empty: facts.size === 0 }];
}

/**
 * A stack that the pull request points at another address must not get an outdated copy of its state, or lose its state
 * to another stack. An apply or `/accept-state` ends this check.
 */
export function rightlyMoved(
  { record, repoRecord }: BothRecords,
  [stack, ...movedFrom]: readonly [Stack, ...Stack[]],
  summary: PlanSummary | undefined,
): Blocker[] {
  const { known } = stateEntry(repoRecord, stack.state);
  const facts = summary?.state;
  if (facts === undefined || (known?.applied && known.stackId === stack.id)) return [];
  const newer = movedFrom.find(({ state }) => isOlderCopy(facts, inspected(record, state) ?? facts));
  if (newer !== undefined)
    return [{ code: "unexpected-state", stack, why: "older-than-moved", newerAddress: newer.address }];
  if (stack.stateTakenBy === undefined || !summary?.hasChanges) return [];
  return [{ code: "unexpected-state", stack, why: "taken", by: stack.stateTakenBy }];
}

function failuresOf({ inspections }: PullRequestRecord, state: string): Blocker[] {
  const result = inspections?.[state]?.result;
  return result?.kind === "failed" ? fromStored(result.blockers) : [];
}

/** Until a removed stack and its successors have all been read, the destroy might be of a state that is still in use. */
export function successorsRead(record: PullRequestRecord, removed: Stack): Blocker[] {
  const { state, successors = [] } = removed;
  return successors.length === 0 ? [] : [state, ...successors].flatMap((each) => failuresOf(record, each));
}

/** Why a removed stack's destroy needs a maintainer whatever `max_destroy` is. */
export function doubtAboutDestroy(
  record: PullRequestRecord,
  removed: Stack,
  stacks: ReadonlyMap<string, Stack>,
): DestroyDoubt | undefined {
  if (!removed.removed) return undefined;
  const [successor] = (removed.successors ?? []).flatMap((each) => stacks.get(each) ?? []);
  const relative = relativeOf(record, removed, stacks);
  if (successor !== undefined && successor !== relative) return { why: "successor", removed, successor };
  if (removed.codeRemains) return { why: "code-remains" };
  if (relative !== undefined) return { why: "shared-lineage", relative: relative.id };
  if (record.inspections?.[removed.state] === undefined) return undefined;
  const unread = [...stacks.values()].filter(
    (each) => (each.state === removed.state || !each.removed) && failuresOf(record, each.state).length > 0,
  );
  return unread.length === 0 ? undefined : { why: "uncompared", unread: unread.map(({ id }) => id) };
}

/** Discovery refuses two stacks at one address. This refuses two whose addresses differ but lead to one state. */
export function stateOfItsOwn(record: PullRequestRecord, stack: Stack, stacks: ReadonlyMap<string, Stack>): Blocker[] {
  const own = inspected(record, stack.state);
  const sharers = (stack.lookalikes ?? []).filter((state) => {
    const other = inspected(record, state);
    return own !== undefined && own.lineage !== "" && own.lineage === other?.lineage && own.serial === other.serial;
  });
  if (sharers.length === 0) return [];
  return [
    { code: "shared-state", address: stack.address, sharers: sharers.map((state) => stacks.get(state)?.id ?? state) },
  ];
}
