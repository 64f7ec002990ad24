import { notPlanOnly } from "../approval/pull-request-rules.ts";
import { type Blocker, toMessage, type BlockerMessage } from "../blockers/blocker.ts";
import { stateEntry, type RepositoryRecord } from "../holds/repository-record.ts";
import type { Level } from "../pulls/assess.ts";
import { readsChanged, finalStatuses, type FinalStack } from "../pulls/final-status.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import { expireLeases, type Heartbeats } from "../runs/leases.ts";
import { type DiscoveryRequest, type Limits, plainRequest } from "../stacks/discovery.ts";
import { everyStack } from "../stacks/graph.ts";
import { requestDiscovery, discoveryFor } from "../stacks/request-discovery.ts";
import type { StackOrList } from "../stacks/target-list.ts";
import { beginDraft, conclude, dropRuns, type Decision, type Records } from "../subjects/draft.ts";
import { lastFound } from "../subjects/shared-fields.ts";
import type { BothRecords } from "../subjects/subject-record.ts";

/** A merge queue's trial commit. Nothing is planned for it: it passes when it holds just what was applied. */
export interface MergeQueueFacts {
  /** Whether it is still in the queue: neither dropped from it, nor merged. */
  queued: boolean;
  head: string;
  baseRef: string;
  /** The base branch's tip, so that the entries ahead in the queue are judged too. */
  base: string;
  defaultTip: string;
  limits: Limits;
}

export interface MergeQueueAssessment {
  level: Level;
  stacks: number;
  blockers: BlockerMessage[];
}

function requestFor({ defaultTip, base, head, limits }: MergeQueueFacts): DiscoveryRequest {
  return plainRequest({ rules: defaultTip, base, head }, limits);
}

export function decideMergeQueue(
  snapshot: Records<"merge-queue"> & { facts: MergeQueueFacts; heartbeats: Heartbeats },
  now: number,
): Decision<"merge-queue"> {
  const { facts } = snapshot;
  const draft = beginDraft(snapshot, now);
  draft.record.head = { commit: facts.head, branch: facts.baseRef };
  draft.record.ended = !facts.queued;
  expireLeases(draft, snapshot.heartbeats);
  if (facts.queued) requestDiscovery(draft, requestFor(facts));
  else dropRuns(draft, () => true);
  return conclude(draft);
}

/** A `targets_from` is as good as the worst of its targets. */
function coversStack(judged: readonly FinalStack[], { state, digest, kind, path }: StackOrList): boolean {
  const own = judged.filter(({ stack }) => stack.state === state || (kind === "targets" && stack.path === path));
  const same = own.some(({ stack }) => stack.state === state && stack.digest === digest);
  return same && own.every(({ finalStatus }) => finalStatus !== "unapplied");
}

function wasApplied(
  repoRecord: RepositoryRecord,
  finalByPull: ReadonlyMap<number, FinalStack[]>,
  stack: StackOrList,
): Blocker[] {
  const holder = stateEntry(repoRecord, stack.state).hold?.pull;
  if ([...finalByPull].some(([pull, judged]) => (holder ?? pull) === pull && coversStack(judged, stack))) return [];
  return [{ code: "group-unapplied", stackId: stack.id }];
}

/** `pulls` holds the record of each open pull request, by number. */
export function assessMergeQueue(
  { record, repoRecord }: BothRecords<"merge-queue">,
  facts: MergeQueueFacts,
  pulls: ReadonlyMap<number, PullRequestRecord>,
): MergeQueueAssessment {
  const current = discoveryFor(record, requestFor(facts));
  if (current.kind === "pending") return { level: "pending", stacks: 0, blockers: [] };
  if (current.kind === "failed") return { level: "failure", stacks: 0, blockers: current.blockers };
  const { found } = current;
  const known = everyStack(found);
  // Only what the queued pull requests changed counts, and those are the ones that hold a state of this commit.
  const holders = new Set(found.stacks.map(({ state, direct }) => direct && stateEntry(repoRecord, state).hold?.pull));
  const queued = [...pulls].flatMap(([pull, each]) => (holders.has(pull) ? each : []));
  const stacks = found.stacks.filter(
    (stack) => stack.direct || queued.some((each) => readsChanged(each, stack, known)),
  );
  const finalByPull = new Map(
    [...pulls].map(([pull, each]) => [pull, finalStatuses({ record: each, repoRecord }, pull, lastFound(each))]),
  );
  const blockers = stacks.flatMap((stack) => wasApplied(repoRecord, finalByPull, stack));
  if (blockers.length === 0) return { level: "success", stacks: stacks.length, blockers: [] };
  return { level: "failure", stacks: stacks.length, blockers: [...notPlanOnly(facts), ...blockers].map(toMessage) };
}
