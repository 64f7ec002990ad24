import { holdsOf, stateEntry, type RepositoryRecord } from "../holds/repository-record.ts";
import { appliedDigest, hasList, readsAny, upstreamHash } from "../layers/outputs-run.ts";
import { entryOf } from "../plans/entry.ts";
import type { Discovery } from "../stacks/discovery.ts";
import { everyStack } from "../stacks/graph.ts";
import { isTargetOf, type StackOrList } from "../stacks/target-list.ts";
import { movesOf } from "../states/moves.ts";
import type { BothRecords } from "../subjects/subject-record.ts";
import type { PullRequestRecord, FinalStatus } from "./pull-request-record.ts";

/** What a pull request's records show without any further run, as when it has merged or waits in a merge queue. */

export interface FinalStack {
  stack: StackOrList;
  finalStatus: FinalStatus;
  /** For a removed stack: the state of the remaining stack that has its resources. */
  movedTo?: string;
}

/** Any later apply replaces the hold's record, and any unlock removes it. */
export function isApplied(repoRecord: RepositoryRecord, pull: number, state: string, digest: string): boolean {
  const { hold } = stateEntry(repoRecord, state);
  return hold?.pull === pull && hold.apply?.outcome === "applied" && hold.apply.digest === digest;
}

/** Whether an apply of this pull request may have changed an output that the stack reads. */
export function readsChanged(
  record: PullRequestRecord,
  { links }: StackOrList,
  stacks: ReadonlyMap<string, StackOrList>,
): boolean {
  return links.reads.some(({ state, outputs }) => {
    const upstream = stacks.get(state);
    if (upstream?.kind === "targets") return readsChanged(record, upstream, stacks);
    return readsAny(outputs, entryOf(record, state).changedOutputs);
  });
}

/** Gives a test for the stacks that are affected whatever further plans show. */
export function concerns(records: BothRecords, pull: number, found: Discovery): (stack: StackOrList) => boolean {
  const { record, repoRecord } = records;
  const stacks = everyStack(found);
  const held = holdsOf(repoRecord, pull);
  return (stack) =>
    stack.direct ||
    stateEntry(repoRecord, stack.state).hold?.pull === pull ||
    (stack.kind === "targets" && held.some(({ hold }) => isTargetOf(stack, hold.stackId))) ||
    readsChanged(record, stack, stacks);
}

function finalStatusOf({ record, repoRecord }: BothRecords, pull: number, stack: StackOrList): FinalStatus {
  const { state, digest, links, removed } = stack;
  const { plan, abandoned } = entryOf(record, state);
  if (abandoned?.digest === digest) return "abandoned";
  const overtaken = links.reads.some((read) => {
    const outputsRun = record.outputsRuns[read.state];
    return outputsRun?.failure !== null || outputsRun.starts !== stateEntry(repoRecord, read.state).starts;
  });
  if (overtaken && !removed) return "unapplied";
  if (stack.kind === "targets")
    return links.targetsFrom !== null && hasList(record, links.targetsFrom) ? "no-changes" : "unapplied";
  const upstream = upstreamHash(record, links.reads);
  if (isApplied(repoRecord, pull, state, appliedDigest(stack, upstream))) return "applied";
  if (plan === null || plan.preview || plan.retired || plan.summary.hasChanges) return "unapplied";
  const { binding } = plan;
  const same = binding.digest === digest && (removed || binding.upstream === upstream);
  return same && binding.generation === stateEntry(repoRecord, state).generation ? "no-changes" : "unapplied";
}

/** Whether each affected state matches its inputs, at whatever commit they were seen. */
export function finalStatuses(records: BothRecords, pull: number, found: Discovery | undefined): FinalStack[] {
  if (found === undefined) return [];
  const moves = movesOf(records, pull, found);
  return found.stacks.filter(concerns(records, pull, found)).map((stack): FinalStack => {
    const movedTo = moves.movedTo.get(stack.state);
    if (movedTo !== undefined) return { stack, finalStatus: "no-changes", movedTo };
    return { stack, finalStatus: finalStatusOf(records, pull, stack) };
  });
}
