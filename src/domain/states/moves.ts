import { stateEntry } from "../holds/repository-record.ts";
import { lostResources } from "../plans/changes.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import type { Discovery } from "../stacks/discovery.ts";
import { stacksByState } from "../stacks/graph.ts";
import { type Stack, withoutRemovedSuffix } from "../stacks/stack.ts";
import { isStack } from "../stacks/target-list.ts";
import type { BothRecords } from "../subjects/subject-record.ts";
import type { Problem } from "../text/problem.ts";
import { code } from "../text/text.ts";
import { haveDistinctResources, isOlderCopy, isSameState, type StateFacts } from "./lineage.ts";

/**
 * Discovery sees only addresses, and one state has many. So before a removed stack is planned as a destroy, its state
 * is inspected, and so is each state that could be the same one.
 */

export interface Moves {
  /** The stacks whose states have yet to be inspected. */
  uninspected: Stack[];
  /** The states of the stacks that wait for those. */
  undecided: ReadonlySet<string>;
  /** By a removed stack's state: the state of the remaining stack that has it, or a copy of it. */
  movedTo: ReadonlyMap<string, string>;
}

export function inspected({ inspections }: PullRequestRecord, state: string): StateFacts | undefined {
  const result = inspections?.[state]?.result;
  return result?.kind === "seen" ? result.facts : undefined;
}

function lastSeen(record: PullRequestRecord, state: string): StateFacts | undefined {
  return inspected(record, state) ?? record.entries[state]?.plan?.summary.state;
}

/** The states that are inspected for one stack's sake. The others of `compared` are those of new stacks. */
function comparedWith({ successors = [], respellings = [], peers = [], lookalikes = [] }: Stack): string[] {
  return [...successors, ...respellings, ...peers, ...lookalikes];
}

/** A remaining stack with the lineage of a removed one that has not moved, whatever it was inspected for. */
export function relativeOf(
  record: PullRequestRecord,
  removed: Stack,
  stacks: ReadonlyMap<string, Stack>,
): Stack | undefined {
  const lineage = lastSeen(record, removed.state)?.lineage;
  if (!lineage) return undefined;
  return [...stacks.values()].find((each) => !each.removed && inspected(record, each.state)?.lineage === lineage);
}

/**
 * An inspection lasts until the next push. After an apply it lasts for good: the apply changes a copied state's
 * resources, and a new inspection would no longer show that it is a copy.
 */
function isCurrent({ record, repoRecord }: BothRecords, pull: number, state: string): boolean {
  const revision = record.inspections?.[state]?.revision;
  const { hold } = stateEntry(repoRecord, state);
  const wasApplied = hold?.pull === pull && hold.apply !== null;
  return revision !== undefined && (revision === record.revision?.serial || wasApplied);
}

/** A remaining stack that Planlock has seen with this state, however different its address is. */
function knownElsewhere({ repoRecord }: BothRecords, found: Discovery, facts: StateFacts): string | undefined {
  const remaining = new Set(found.known);
  const removed = new Set(
    found.stacks.flatMap((stack) => (stack.removed ? [withoutRemovedSuffix(stack.id), stack.state] : [])),
  );
  return Object.entries(repoRecord.states).find(([state, { known }]) => {
    if (!known?.facts || removed.has(state) || removed.has(known.stackId) || !remaining.has(known.stackId))
      return false;
    // States that were split from one copy share a lineage, and each has resources of its own.
    return known.facts.contents === facts.contents && isSameState(known.facts, facts);
  })?.[0];
}

/**
 * A change to a part of an address that discovery cannot know shows only in the plan, which then starts from nothing or
 * destroys. Unless Planlock has applied the stack, only the base branch's code can say which state it should have.
 */
export function asInBase({ record, repoRecord }: BothRecords, stack: Stack): Stack | undefined {
  const summary = record.entries[stack.state]?.plan?.summary;
  if (stack.baseState === undefined || summary === undefined || stateEntry(repoRecord, stack.state).known?.applied)
    return undefined;
  const isSuspect = (summary.hasChanges && summary.state?.size === 0) || lostResources(summary.counts) > 0;
  return isSuspect ? { ...stack, state: stack.baseState, code: { ...stack.code, head: null } } : undefined;
}

export function movesOf(records: BothRecords, pull: number, found: Discovery): Moves {
  const { record } = records;
  const compared = new Set(found.compared);
  const stacks = found.stacks.filter(isStack);
  const uninspected = [...stacks, ...found.upstreams.filter(isStack)].filter(
    ({ state }) => compared.has(state) && !isCurrent(records, pull, state),
  );
  const removed = stacks.filter((stack) => stack.removed);
  const remaining = new Set(compared);
  for (const { state } of removed) remaining.delete(state);
  const accountedFor = new Set(stacks.flatMap(comparedWith));
  const movedTo = new Map<string, string>();
  for (const { state, successors = [], respellings = [] } of removed) {
    if (compared.has(state) && uninspected.length > 0) continue;
    const facts = lastSeen(record, state);
    if (facts === undefined) continue;
    const hasIt = (each: string): boolean => {
      const other = inspected(record, each);
      if (other === undefined || !isSameState(facts, other)) return false;
      // An older copy counts, so that the stack is blocked for that.
      return !haveDistinctResources(facts, other) || isOlderCopy(other, facts);
    };
    // Stacks that were split from one copy share a lineage, and each has resources of its own.
    const hasItsResources = (each: string): boolean => inspected(record, each)?.contents === facts.contents;
    const mayHaveChanged = (each: string): boolean =>
      successors.includes(each) || respellings.includes(each) || !accountedFor.has(each);
    const successorAmong = (states: readonly string[]): string | undefined =>
      states.find(hasItsResources) ?? states.find(mayHaveChanged);
    const successor =
      successorAmong(successors.filter(hasIt)) ??
      successorAmong([...remaining].filter(hasIt)) ??
      knownElsewhere(records, found, facts);
    if (successor !== undefined) movedTo.set(state, successor);
  }
  const undecided = new Set(uninspected.length > 0 ? compared : []);
  for (const stack of stacks) {
    const before = asInBase(records, stack);
    if (before === undefined || isCurrent(records, pull, before.state)) continue;
    uninspected.push(before);
    undecided.add(stack.state);
  }
  return { uninspected, undecided, movedTo };
}

/** So that nobody wonders why a stack that the pull request removes has no row. */
export function moveNotes(records: BothRecords, pull: number, found: Discovery): Problem[] {
  const stacks = stacksByState(found);
  return [...movesOf(records, pull, found).movedTo].map(([state, successor]) => {
    const old = stacks.get(state);
    const next = stacks.get(successor)?.id ?? stateEntry(records.repoRecord, successor).known?.stackId;
    const summary = `${code(next ?? successor)} has the state that was at ${code(old?.address ?? state)}, or a copy of it.`;
    return { summary, remedy: "Nothing is destroyed for the change of address." };
  });
}
