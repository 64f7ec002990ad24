import type { ChangeList } from "../plans/changes.ts";
import type { Discovery, DiscoveryRequest, Limits } from "../stacks/discovery.ts";
import { beginDraft, conclude, dropRuns, type Decision, type Draft, type Records } from "../subjects/draft.ts";
import { upstreamStatusOf } from "../layers/upstream-status.ts";
import { everyStack } from "../stacks/graph.ts";
import { allHolds, type Hold, type RepositoryRecord } from "../holds/repository-record.ts";
import { listsOf } from "../layers/outputs-run.ts";
import { discoveryFor } from "../pulls/rule-context.ts";
import { requestDiscovery } from "../stacks/request-discovery.ts";
import { expireLeases, type Heartbeats } from "../runs/leases.ts";
import { dropUnusedValues, voidOutputsRuns } from "../layers/request-outputs.ts";
import { advanced, basisFor, nextTimes, reasonOf, verdictOfFault, verdictOfUpstreams, verdictOfRun } from "./checks.ts";
import { driftOf, type Check, type Drift, type Verdict } from "./record.ts";
import { requestChecks, type Waiting } from "./runs.ts";
import type { StackOrList } from "../stacks/target-list.ts";

/** The default branch's decisions. They queue discoveries, readings and previews, and never touch the repository record. */

export const RETRY_AFTER_MS = 3_600_000;

export interface DriftFacts {
  defaultBranch: string;
  tip: string;
  limits: Limits;
  /** Whether its planlock.yml gives any stack a `drift`. */
  scheduled: boolean;
}

export interface DriftSnapshot extends Records {
  facts: DriftFacts;
  heartbeats: Heartbeats;
  /** By plan id. A plan that came in after these were read waits for the next pass. */
  changes: ReadonlyMap<string, ChangeList>;
}

/** A hold counts on a stack's state under any name, and on its name with any state. */
export function holdsOn(repoRecord: RepositoryRecord): (state: string, stackId: string) => Hold | undefined {
  const byId = new Map(allHolds(repoRecord).map(({ hold }) => [hold.stackId, hold]));
  return (state, stackId) => repoRecord.states[state]?.hold ?? byId.get(stackId);
}

/** Outputs may have been changed by hand too, so a check that comes due takes no earlier reading. */
function schedule(draft: Draft, drift: Drift, stacks: readonly StackOrList[]): void {
  const next = nextTimes(draft.now);
  const earlier = drift.checks;
  drift.checks = {};
  for (const stack of stacks) {
    const { state, id: stackId, rules } = stack;
    if (rules.drift === null) continue;
    const fresh = { stackId, schedule: rules.drift, basis: basisFor(draft.repoRecord, stack) };
    drift.checks[state] = advanced(earlier[state], fresh, next, draft.now);
  }
  const cameDue = ([state, { dueSince }]: [string, Check]): boolean =>
    dueSince !== null && earlier[state]?.dueSince === null;
  if (Object.entries(drift.checks).some(cameDue)) voidOutputsRuns(draft);
}

function check(draft: Draft, drift: Drift, found: Discovery, changes: DriftSnapshot["changes"]): void {
  const { record, repoRecord, now } = draft;
  const world = { record, repoRecord, stacks: everyStack(found), statuses: new Map() };
  const [next, holdOn] = [nextTimes(now), holdsOn(repoRecord)];
  const entries = record.entries;
  record.entries = {};
  const waiting: Waiting[] = [];
  for (const stack of found.stacks) {
    const { state } = stack;
    const each = drift.checks[state];
    const due = each !== undefined && each.dueSince !== null && holdOn(state, stack.id) === undefined;
    if (!due && !(drift.asked && stack.kind === "targets")) continue;
    const basis = basisFor(repoRecord, stack);
    const settle = (verdict: Verdict): void => {
      if (due)
        drift.checks[state] = {
          ...each,
          nextAt: next(each.schedule),
          dueSince: null,
          last: { at: now, basis, verdict },
        };
    };
    const [entry, fault] = [entries[state], found.faults?.[state]];
    const made = entry?.plan ?? entry?.halt;
    if (fault !== undefined) {
      settle(verdictOfFault(fault));
    } else if (entry !== undefined && made && "binding" in made && made.binding.upstream === basis) {
      const listed = entry.plan === null ? { listed: [], omitted: 0 } : changes.get(entry.plan.id);
      if (listed === undefined) record.entries[state] = entry;
      else settle(verdictOfRun(entry, listed));
    } else {
      const upstreamStatus = upstreamStatusOf(stack, world);
      const verdict = verdictOfUpstreams(stack, upstreamStatus);
      if (verdict === undefined) waiting.push({ stack, upstreamStatus });
      else settle(verdict);
    }
  }
  requestChecks(draft, waiting);
  if (!waiting.some(({ stack }) => stack.kind === "targets")) drift.asked = false;
  for (const state of Object.keys(record.readings)) if (!world.stacks.has(state)) delete record.readings[state];
}

function look(draft: Draft, drift: Drift, { facts, changes }: DriftSnapshot): void {
  const { record, now } = draft;
  const code = { rules: facts.tip, base: facts.tip, head: null };
  const lists = listsOf(record);
  const request: DiscoveryRequest = { code, limits: facts.limits, added: [], held: [], landed: null, lists, all: true };
  if (drift.fault !== null && now >= drift.fault.at + RETRY_AFTER_MS) {
    record.discovery = null;
    drift.fault.at = now;
  }
  requestDiscovery(draft, request);
  const current = discoveryFor(record, request);
  if (current.kind === "pending") return;
  if (current.kind === "failed") {
    Object.assign(drift, { fault: { at: drift.fault?.at ?? now, reason: reasonOf(current.blockers) }, asked: false });
    return dropRuns(draft, () => true);
  }
  drift.fault = null;
  schedule(draft, drift, current.found.stacks);
  check(draft, drift, current.found, changes);
  // A list that was dropped with its reading changes the request.
  requestDiscovery(draft, { ...request, lists: listsOf(record) });
}

export function decideDrift(snapshot: DriftSnapshot, now: number): Decision {
  const draft = beginDraft(snapshot, now);
  const { record } = draft;
  const { facts } = snapshot;
  const drift = (record.drift = driftOf(record));
  // The serial never rises: a push voids only the checks whose inputs it changes, or a busy branch would finish none.
  record.revision = { serial: 1, head: facts.tip, baseRef: facts.defaultBranch };
  expireLeases(draft, snapshot.heartbeats);
  if (facts.scheduled || drift.asked) look(draft, drift, snapshot);
  const idle = !facts.scheduled && !drift.asked;
  if (idle) {
    dropRuns(draft, () => true);
    drift.checks = {};
    record.entries = {};
  }
  // An ended record hears no news and expires. It ends only once its issue is closed.
  const done = idle && drift.issue.number === null;
  record.ending = done ? { kind: "closed", stacks: [], warnings: [], reported: true } : null;
  dropUnusedValues(record);
  return conclude(draft);
}

/** An operator wants the list of stacks, and with `recheck`, every scheduled stack checked now. */
export function ask(records: Records, recheck: boolean, now: number): Decision {
  const draft = beginDraft(records, now);
  const { record } = draft;
  const drift = (record.drift = { ...driftOf(record), asked: true });
  record.ending = null;
  if (record.discovery?.result.kind === "failed") record.discovery = null;
  if (recheck || listsOf(record).length > 0) voidOutputsRuns(draft);
  if (recheck) for (const each of Object.values(drift.checks)) each.dueSince ??= now;
  if (recheck) drift.issue.trouble &&= { ...drift.issue.trouble, at: 0 };
  return conclude(draft);
}
