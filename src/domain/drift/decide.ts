import { isAppliedFrom } from "../approval/pull-request-rules.ts";
import { holdFinder } from "../holds/repository-record.ts";
import { listsOf, isRead } from "../layers/outputs-run.ts";
import { dropUnusedValues, voidOutputsRuns } from "../layers/request-outputs.ts";
import { upstreamStatusOf } from "../layers/upstream-status.ts";
import type { ChangeList } from "../plans/changes.ts";
import { expireLeases, type Heartbeats } from "../runs/leases.ts";
import { type Discovery, type DiscoveryRequest, type Limits, plainRequest } from "../stacks/discovery.ts";
import { everyStack } from "../stacks/graph.ts";
import { requestDiscovery, discoveryFor } from "../stacks/request-discovery.ts";
import type { Stack } from "../stacks/stack.ts";
import type { StackOrList } from "../stacks/target-list.ts";
import { beginDraft, conclude, dropRuns, type Decision, type Draft, type Records } from "../subjects/draft.ts";
import {
  updatedCheck,
  basisFor,
  nextTimes,
  reasonOf,
  verdictOfFault,
  verdictOfUpstreams,
  verdictOfRun,
} from "./checks.ts";
import type { Check, Verdict } from "./record.ts";
import { requestChecks, type Waiting } from "./runs.ts";

/** Decides a repository's drift checks. They queue discoveries, outputs runs and previews, and take no hold. */

export const RETRY_AFTER_MS = 3_600_000;

export interface DriftFacts {
  defaultBranch: string;
  tip: string;
  limits: Limits;
  /** Whether its planlock.yml gives any stack a `drift`. */
  scheduled: boolean;
}

export interface DriftSnapshot extends Records<"drift"> {
  facts: DriftFacts;
  heartbeats: Heartbeats;
  /** By plan id. A plan that came in after these were read waits for the next reconcile. */
  changes: ReadonlyMap<string, ChangeList>;
}

/** Someone may have changed an upstream's outputs by hand, so they are read again whenever a check comes due. */
function updateSchedules(draft: Draft<"drift">, stacks: readonly StackOrList[]): void {
  const { record } = draft;
  const next = nextTimes(draft.now);
  const earlier = record.checks;
  record.checks = {};
  for (const stack of stacks) {
    const { state, id: stackId, rules } = stack;
    if (rules.drift === null) continue;
    const fresh = { stackId, schedule: rules.drift, basis: basisFor(draft.repoRecord, stack) };
    record.checks[state] = updatedCheck(earlier[state], fresh, next, draft.now);
  }
  const cameDue = ([state, { dueSince }]: [string, Check]): boolean =>
    dueSince !== null && earlier[state]?.dueSince === null;
  if (Object.entries(record.checks).some(cameDue)) voidOutputsRuns(draft);
}

/** Gives each due check its verdict, or keeps the runs going that will give one. */
function advanceChecks(draft: Draft<"drift">, found: Discovery, changes: DriftSnapshot["changes"]): void {
  const { record, repoRecord, now } = draft;
  const stacks = everyStack(found);
  const upstreams = { record, stacks, isRead: (source: Stack) => isRead(draft, source), statuses: new Map() };
  const [next, holdOn] = [nextTimes(now), holdFinder(repoRecord)];
  const entries = record.entries;
  record.entries = {};
  const waiting: Waiting[] = [];
  for (const stack of found.stacks) {
    const { state } = stack;
    const check = record.checks[state];
    const due = check !== undefined && check.dueSince !== null && holdOn(stack) === undefined;
    if (!due && !(record.asked && stack.kind === "targets")) continue;
    const basis = basisFor(repoRecord, stack);
    const finish = (verdict: Verdict): void => {
      if (!due) return;
      const last = { at: now, basis, verdict };
      record.checks[state] = { ...check, nextAt: next(check.schedule), dueSince: null, last };
    };
    const [entry, fault] = [entries[state], found.faults?.[state]];
    const made = entry?.plan ?? entry?.halt;
    if (fault !== undefined) {
      finish(verdictOfFault(fault));
    } else if (entry !== undefined && made && "binding" in made && made.binding.upstream === basis) {
      const listed = entry.plan === null ? { listed: [], omitted: 0 } : changes.get(entry.plan.id);
      if (listed === undefined) record.entries[state] = entry;
      else finish(verdictOfRun(entry, listed));
    } else {
      const upstreamStatus = upstreamStatusOf(stack, upstreams);
      const verdict = verdictOfUpstreams(stack, upstreamStatus);
      if (verdict === undefined) waiting.push({ stack, upstreamStatus });
      else finish(verdict);
    }
  }
  requestChecks(draft, waiting);
  if (!waiting.some(({ stack }) => stack.kind === "targets")) record.asked = false;
  for (const state of Object.keys(record.outputsRuns)) if (!stacks.has(state)) delete record.outputsRuns[state];
}

function discoverAndCheck(draft: Draft<"drift">, { facts, changes }: DriftSnapshot): void {
  const { record, now } = draft;
  const code = { rules: facts.tip, base: facts.tip, head: null };
  const request: DiscoveryRequest = { ...plainRequest(code, facts.limits), lists: listsOf(record), all: true };
  if (record.fault !== null && now >= record.fault.at + RETRY_AFTER_MS) {
    record.discovery = null;
    record.fault.at = now;
  }
  requestDiscovery(draft, request);
  const current = discoveryFor(record, request);
  if (current.kind === "pending") return;
  if (current.kind === "failed") {
    record.fault = { at: record.fault?.at ?? now, reason: reasonOf(current.blockers) };
    record.asked = false;
    return dropRuns(draft, () => true);
  }
  record.fault = null;
  // The default branch's code says nothing of what another branch has applied.
  const comparable = current.found.stacks.filter((stack) =>
    isAppliedFrom(stack, facts.defaultBranch, facts.defaultBranch),
  );
  updateSchedules(draft, comparable);
  advanceChecks(draft, current.found, changes);
  // `advanceChecks` may have dropped an outputs run, and with it a list of targets that the request named.
  requestDiscovery(draft, { ...request, lists: listsOf(record) });
}

export function decideDrift(snapshot: DriftSnapshot, now: number): Decision<"drift"> {
  const draft = beginDraft(snapshot, now);
  const { record } = draft;
  const { facts } = snapshot;
  record.head = { commit: facts.tip, branch: facts.defaultBranch };
  expireLeases(draft, snapshot.heartbeats);
  if (facts.scheduled || record.asked) discoverAndCheck(draft, snapshot);
  const idle = !facts.scheduled && !record.asked;
  if (idle) {
    dropRuns(draft, () => true);
    record.checks = {};
    record.entries = {};
  }
  // The record is kept until its issue is closed.
  record.ended = idle && record.issue.number === null;
  dropUnusedValues(record);
  return conclude(draft);
}

/** An operator wants the list of stacks, and with `recheck`, every scheduled stack checked now. */
export function requestInventory(records: Records<"drift">, recheck: boolean, now: number): Decision<"drift"> {
  const draft = beginDraft(records, now);
  const { record } = draft;
  record.asked = true;
  record.ended = false;
  if (record.discovery?.result.kind === "failed") record.discovery = null;
  if (recheck || listsOf(record).length > 0) voidOutputsRuns(draft);
  if (recheck) for (const check of Object.values(record.checks)) check.dueSince ??= now;
  if (recheck) record.issue.trouble &&= { ...record.issue.trouble, at: 0 };
  return conclude(draft);
}
