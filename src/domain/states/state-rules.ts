import type { Blocker } from "../blockers/blocker.ts";
import type { PlanSummary } from "../plans/changes.ts";
import type { Discovery } from "../stacks/discovery.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import { stateEntry, type RepositoryRecord } from "../holds/repository-record.ts";
import { isOlderCopy, isSameState, wasPushed, type KnownState, type StateFacts } from "./lineage.ts";
import { asInBase, inspected, relativeOf } from "./moves.ts";
import { unsavedState } from "../blockers/run-failures.ts";
import type { Stack } from "../stacks/stack.ts";
import { typed } from "../commands/syntax.ts";
import { code, some } from "../text/text.ts";

/** The rules that keep a stack from being planned against any state but its own. */

function at({ address }: Pick<Stack, "address"> | KnownState): string {
  return address ? code(address) : "its address";
}

/**
 * Finds what Planlock last applied to a stack: at its address, or else under its name, as when the default branch's
 * settings have moved it. A state that the pull request lists speaks for itself.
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

function whyUnexpected(stack: Stack, last: KnownState, facts: StateFacts): string | undefined {
  if (last.address === null && stack.formerAddress !== undefined) {
    return `An earlier release of Planlock applied it to ${code(stack.formerAddress)}, as its checkout was named \`tree\`. It now resolves to ${at(stack)}, as in any clone.`;
  }
  if (last.facts?.size === 0) return undefined;
  const moved = last.address !== null && last.address !== stack.address;
  if (last.rerouted && !moved) return undefined;
  const applied = last.rerouted
    ? `A change to planlock.yml has led it away from ${at(last)}`
    : `Planlock applied it before${moved ? `, to ${at(last)}` : ""}`;
  if (facts.size === 0) {
    const effect = stack.removed ? "nothing would be destroyed" : "everything would be created again";
    return `${applied}, and the state at ${at(stack)} is empty, so ${effect}.`;
  }
  if (last.facts !== null && isOlderCopy(facts, last.facts))
    return `${applied}, and the state at ${at(stack)} is an older copy, which lacks what was applied since.`;
  if (last.facts === null || isSameState(last.facts, facts)) return undefined;
  return `${applied}, and the state at ${at(stack)} is another one: its lineage and its resources differ.`;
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
    if (unsaved !== undefined && !(facts && wasPushed(unsaved, facts))) return [unsavedState(stack.id, unsaved)];
  }
  const last = stacks.map(lastApply).find((known) => known !== undefined);
  const summary = last && facts && whyUnexpected(stack, last, facts);
  return summary === undefined ? [] : [unexpectedState(stack, summary)];
}

/** For a stack whose address discovery cannot wholly know. `facts` are as for `expectedState`. */
export function sameStateAsBase(
  records: { record: PullRequestRecord; repoRecord: RepositoryRecord },
  stack: Stack,
  facts: StateFacts | undefined,
): Blocker[] {
  const before = asInBase(records, stack);
  const result = before && records.record.inspections?.[before.state]?.result;
  if (result === undefined || facts === undefined) return [];
  if (result.kind === "failed") {
    const summary = `Its state could not be read with the base branch's code, so Planlock cannot tell whether this pull request changes the unknown part of ${at(stack)}.`;
    return [unexpectedState(stack, summary), ...result.blockers.slice(1)];
  }
  if (result.facts.size === 0 || isSameState(result.facts, facts)) return [];
  const summary = `This pull request changes the unknown part of ${at(stack)}: the base branch's code leads to a state with resources, and this code to ${facts.size === 0 ? "an empty one" : "another"}.`;
  return [unexpectedState(stack, summary)];
}

/** For a stack that a pull request points at another address, until an apply or a maintainer vouches for its state. */
export function rightlyMoved(
  { record, repoRecord }: { record: PullRequestRecord; repoRecord: RepositoryRecord },
  [stack, ...movedFrom]: readonly [Stack, ...Stack[]],
  summary: PlanSummary | undefined,
): Blocker[] {
  const { known } = stateEntry(repoRecord, stack.state);
  const facts = summary?.state;
  if (facts === undefined || (known?.applied && known.stackId === stack.id)) return [];
  const newer = movedFrom.find(({ state }) => isOlderCopy(facts, inspected(record, state) ?? facts));
  if (newer !== undefined)
    return [unexpectedState(stack, `Its state at ${at(stack)} is an older copy of the one at ${at(newer)}.`)];
  if (stack.stateTakenBy === undefined || !summary?.hasChanges) return [];
  const taken = `${code(stack.stateTakenBy)} now has the state that it had, and it has another, at ${at(stack)}.`;
  return [unexpectedState(stack, taken)];
}

function unexpectedState(stack: Stack, summary: string): Blocker {
  const remedy = `Bring its state there, or correct the backend's settings, and comment ${typed("plan", stack.id)}. Once the state there is the right one, a maintainer can comment ${typed("accept-state", stack.id)}.`;
  return { code: "unexpected-state", summary, remedy };
}

function failuresOf({ inspections }: PullRequestRecord, state: string): Blocker[] {
  const result = inspections?.[state]?.result;
  return result?.kind === "failed" ? result.blockers : [];
}

/** Until a removed stack and its successors have all been read, the destroy might be of a state that is still in use. */
export function successorsRead(record: PullRequestRecord, removed: Stack): Blocker[] {
  const { state, successors = [] } = removed;
  return successors.length === 0 ? [] : [state, ...successors].flatMap((each) => failuresOf(record, each));
}

/** Why a removed stack's destroy needs a maintainer whatever `max_destroy` is, as a sentence. */
export function doubtAboutDestroy(
  record: PullRequestRecord,
  removed: Stack,
  stacks: ReadonlyMap<string, Stack>,
): string | undefined {
  if (!removed.removed) return undefined;
  const [next] = (removed.successors ?? []).flatMap((each) => stacks.get(each) ?? []);
  if (next !== undefined) {
    return `${code(next.id)} uses another state, at ${at(next)}, and the one at ${at(removed)} still has resources.`;
  }
  if (removed.codeRemains) return "Its directory still declares resources, and no longer leads to their state.";
  const relative = relativeOf(record, removed, stacks);
  if (relative !== undefined)
    return `The state of ${code(relative.id)} has its lineage, and may list some of its resources.`;
  if (record.inspections?.[removed.state] === undefined) return undefined;
  const unread = [...stacks.values()].filter(
    (each) => (each.state === removed.state || !each.removed) && failuresOf(record, each.state).length > 0,
  );
  if (unread.length === 0) return undefined;
  return `Another stack may have its state, and that of ${some(unread.map(({ id }) => id))} could not be read to compare them.`;
}

/** For a stack that takes the place of a removed one, whose resources it would create a second time. */
export function oldStateUndecided(stack: Stack, removed: Stack): Blocker {
  return {
    code: "old-state-undecided",
    summary: `Its state at ${at(stack)} is not the one that ${code(removed.id)} has at ${at(removed)}, which still has resources.`,
    remedy: `Copy the state there with \`init -migrate-state\` and comment \`/plan\`, or undo the change of address. Or have a maintainer decide what becomes of ${code(removed.id)}.`,
  };
}

/** Discovery refuses two stacks at one address. This is the same for two spellings of it. */
export function stateOfItsOwn(record: PullRequestRecord, stack: Stack, stacks: ReadonlyMap<string, Stack>): Blocker[] {
  const own = inspected(record, stack.state);
  const sharers = (stack.lookalikes ?? []).filter((state) => {
    const other = inspected(record, state);
    return own !== undefined && own.lineage !== "" && own.lineage === other?.lineage && own.serial === other.serial;
  });
  if (sharers.length === 0) return [];
  const ids = some(sharers.map((state) => stacks.get(state)?.id ?? state));
  return [
    {
      code: "shared-state",
      summary: `Its address, ${at(stack)}, leads to the state of ${ids}, so each would destroy the other's resources.`,
      remedy: "Give it a backend key or a workspace of its own.",
    },
  ];
}

export const BEING_COMPARED: Blocker = {
  code: "being-compared",
  summary: "Its state is still being compared with another.",
  remedy: "Comment `/apply` again when the summary comment shows the result.",
};
