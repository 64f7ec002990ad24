import { isDeepStrictEqual } from "node:util";
import { awaitsPerson, seenByPerson } from "../approval/bot-rules.ts";
import { applyBranch, notDraft } from "../approval/pull-request-rules.ts";
import { type Blocker, fromStored } from "../blockers/blocker.ts";
import type { DestroyDoubt } from "../blockers/wordings/plans.ts";
import { groupBy } from "../collections/group-by.ts";
import { holdFinder, type Hold } from "../holds/repository-record.ts";
import { consumersOf, type Consumer } from "../layers/output-rules.ts";
import { appliedDigest, isRead } from "../layers/outputs-run.ts";
import { orderedReads } from "../layers/reads.ts";
import { upstreamStatusOf, willChange, type UpstreamStatus } from "../layers/upstream-status.ts";
import { planRequested } from "../plans/autoplan-rule.ts";
import { bindingOf } from "../plans/binding.ts";
import { destroyLimit } from "../plans/destroy-rules.ts";
import { notOlderThanItsState } from "../plans/downgrades.ts";
import { entryOf, type Halt, type Plan } from "../plans/entry.ts";
import { planRules } from "../plans/plan-rules.ts";
import { freezesOn, type FreezePeriod } from "../rollouts/freeze-rules.ts";
import { healthOf, type Health } from "../rollouts/health.ts";
import type { Discovery } from "../stacks/discovery.ts";
import { everyStack, stacksByState, upstreamFirst } from "../stacks/graph.ts";
import type { Stack } from "../stacks/stack.ts";
import type { StackStatus } from "../stacks/status.ts";
import { isStack, type StackOrList } from "../stacks/target-list.ts";
import { inspected, movesOf } from "../states/moves.ts";
import {
  doubtAboutDestroy,
  expectedState,
  lastApplies,
  rightlyMoved,
  sameStateAsBase,
  stateOfItsOwn,
  successorsRead,
} from "../states/state-rules.ts";
import { concerns, isApplied } from "./final-status.ts";
import { openSteps } from "./pull-request-record.ts";
import type { RuleContext } from "./rule-context.ts";

/** One affected stack and its status, or a list whose targets are not known yet. A list never has a plan. */
export interface Affected {
  stack: StackOrList;
  status: StackStatus;
  /** Another pull request's hold on it. */
  heldBy: Hold | undefined;
  /** Whether a plan made now could only be a preview. */
  previewOnly: boolean;
  /** The plan that may be acted on, if there is one. */
  plan: Plan | undefined;
  upstreamStatus: UpstreamStatus;
  consumers: Consumer[];
  /** Whether its plan would be good but for its age. */
  expired: boolean;
  freezes: FreezePeriod[];
  health: Health;
  /** The removed stacks whose state it has. They are not destroyed, and its holds cover their addresses too. */
  movedFrom: Stack[];
  /** Whether it waits for its state to be compared with another. */
  undecided: boolean;
  /** Why its plan may not be of its own state. */
  stateBlockers: Blocker[];
  /** Why its destroy needs a maintainer, whatever `max_destroy` is. */
  doubt: DestroyDoubt | undefined;
}

/** Only this can be planned, held or applied. */
export interface AffectedStack extends Affected {
  stack: Stack;
}

export function isAffectedStack(affected: Affected): affected is AffectedStack {
  return isStack(affected.stack);
}

export function withoutLists(all: readonly Affected[]): AffectedStack[] {
  return all.filter(isAffectedStack);
}

export function idsOf(all: readonly Affected[]): string[] {
  return all.map(({ stack }) => stack.id);
}

export function expiresAt(stack: Stack, plan: Plan): number {
  return plan.plannedAt + stack.rules.planTtlMs;
}

function boundPlan(
  context: RuleContext,
  stack: Stack,
  upstreamStatus: UpstreamStatus,
  previewOnly: boolean,
): Plan | undefined {
  const { plan } = entryOf(context.record, stack.state);
  if (plan === null || plan.retired) return undefined;
  if (plan.preview && !previewOnly && plan.summary.mocked.length === 0) return undefined;
  const binding = bindingOf(context, stack, upstreamStatus);
  // A removed stack's empty state stays empty, so its plan stays valid even when its upstream is destroyed next.
  const spent = stack.removed && !plan.summary.hasChanges && !plan.preview;
  const wanted = spent ? { ...binding, upstream: plan.binding.upstream, deferred: false } : binding;
  return isDeepStrictEqual(plan.binding, wanted) ? plan : undefined;
}

type Basis = Omit<Affected, "status" | "health">;
type PlanFacts = Pick<Affected, "plan" | "expired" | "stateBlockers" | "doubt">;

const NO_PLAN: PlanFacts = { plan: undefined, expired: false, stateBlockers: [], doubt: undefined };

function plannedStatus(stack: Stack, { heldBy, consumers, stateBlockers }: Basis, plan: Plan): StackStatus {
  const { hasChanges, mocked } = plan.summary;
  if (mocked.length > 0)
    return { kind: "deferred", blockers: [{ code: "lacks-outputs", dependencies: mocked }], plan, previewing: false };
  const unchanged = !hasChanges && !plan.preview && heldBy === undefined;
  const faults = [...planRules({ stack, summary: plan.summary, consumers }), ...stateBlockers];
  return { kind: unchanged && faults.length === 0 ? "no-changes" : "planned", plan };
}

/** A preview that fails says little: it may be the missing outputs that fail it. */
function deferredStatus(
  upstreamStatus: Extract<UpstreamStatus, { kind: "deferred" }>,
  plan: Plan | undefined,
  halt: Halt | null,
): StackStatus {
  const failed: Blocker[] = halt?.kind === "plan-failed" ? [{ code: "no-preview" }] : [];
  const previewing = upstreamStatus.preview !== "none" && plan === undefined && halt === null;
  return { kind: "deferred", blockers: [...upstreamStatus.blockers, ...failed], plan: plan ?? null, previewing };
}

function statusOf(context: RuleContext, basis: Basis, applying: boolean): StackStatus {
  const { record, repoRecord, facts } = context;
  const { stack, heldBy, plan, upstreamStatus } = basis;
  const entry = entryOf(record, stack.state);
  if (facts.fork) return { kind: "fork" };
  if (applying) return { kind: "applying", plan: entry.plan?.binding.digest === stack.digest ? entry.plan : null };
  if (heldBy === undefined && entry.abandoned?.digest === stack.digest)
    return { kind: "abandoned", by: entry.abandoned.by };
  const digest = appliedDigest(stack, upstreamStatus.kind === "ready" ? upstreamStatus.values.upstream : "unknown");
  if (isApplied(repoRecord, facts.number, stack.state, digest)) return { kind: "applied", plan: entry.plan };

  if (entry.halt !== null && !("binding" in entry.halt)) return { kind: "halted", halt: entry.halt };
  if (awaitsPerson(context)) return { kind: "blocked", blockers: seenByPerson(context) };
  if (stack.kind === "targets") return unplannedStatus(upstreamStatus);
  if (basis.undecided) return { kind: "planning" };
  const unasked = planRequested(record, stack);
  if (unasked.length > 0 && plan === undefined) return { kind: "blocked", blockers: unasked };
  const halt = isDeepStrictEqual(entry.halt?.binding, bindingOf(context, stack, upstreamStatus)) ? entry.halt : null;
  if (upstreamStatus.kind === "deferred" && (plan?.preview ?? true)) return deferredStatus(upstreamStatus, plan, halt);
  if (halt?.kind === "lacks-outputs")
    return { kind: "deferred", blockers: fromStored(halt.blockers), plan: null, previewing: false };
  if (halt !== null) return { kind: "halted", halt };
  if (plan !== undefined) return plannedStatus(stack, basis, plan);
  return unplannedStatus(upstreamStatus);
}

function unplannedStatus(upstreamStatus: UpstreamStatus): StackStatus {
  if (upstreamStatus.kind === "deferred") return deferredStatus(upstreamStatus, undefined, null);
  return upstreamStatus.kind === "broken"
    ? { kind: "blocked", blockers: upstreamStatus.blockers }
    : { kind: "planning" };
}

/**
 * The stacks that the pull request affects now, in discovery's order. A stack that only reads an affected one is
 * included once an output that it reads changes. A `targets_from` is replaced by its targets once its list is known.
 */
export function affectedStacks(context: RuleContext, found: Discovery): Affected[] {
  const { record, repoRecord, facts } = context;
  const holdOn = holdFinder(repoRecord, facts.number);
  const applying = new Set(openSteps(record).map(({ step }) => step.state));
  const consumers = consumersOf(found.stacks);
  const frozenBy = freezesOn(context, found);
  const isConcerned = concerns(context, facts.number, found);
  const statuses = new Map<string, StackStatus>();
  const upstreams = { record, statuses, isRead: (source: Stack) => isRead(context, source), stacks: everyStack(found) };
  const reads = ({ links, removed }: StackOrList): string[] =>
    removed ? [] : orderedReads(links).map(({ state }) => state);

  const { undecided, movedTo } = movesOf(context, facts.number, found);
  const moved = groupBy(
    found.stacks.filter(isStack).filter(({ state }) => movedTo.has(state)),
    ({ state }) => movedTo.get(state) ?? "",
  );
  const lastApply = lastApplies(repoRecord, found);
  const stacks = stacksByState(found);
  const planFacts = (stack: Stack, movedFrom: Stack[], bound: Plan | undefined): PlanFacts => {
    const expired = bound !== undefined && !bound.preview && context.now >= expiresAt(stack, bound);
    return {
      plan: expired ? undefined : bound,
      expired: expired && entryOf(record, stack.state).halt === null,
      stateBlockers: [
        // Each says in its own way that this is not the stack's state, so the first is enough.
        ...([
          expectedState(repoRecord, [stack, ...movedFrom], lastApply, bound?.summary.state),
          rightlyMoved(context, [stack, ...movedFrom], bound?.summary),
          sameStateAsBase(context, stack, bound?.summary.state),
        ].find(({ length }) => length > 0) ?? []),
        ...notOlderThanItsState(repoRecord, [stack, ...movedFrom], bound?.summary),
        ...successorsRead(record, stack),
        ...stateOfItsOwn(record, stack, stacks),
      ],
      doubt: doubtAboutDestroy(record, stack, stacks),
    };
  };

  const affected = new Map<string, Affected>();
  for (const listed of upstreamFirst(found.stacks, ({ state }) => state, reads)) {
    if (movedTo.has(listed.state) || (!isConcerned(listed) && !willChange(listed, upstreams))) continue;
    const movedFrom = moved.get(listed.state) ?? [];
    // Rules follow the state, so another spelling at another path gains no looser ones.
    const [former] = listed.rules.knownAs === null ? movedFrom : [];
    const stack = former === undefined || !isStack(listed) ? listed : { ...listed, rules: former.rules };
    const upstreamStatus = upstreamStatusOf(stack, upstreams);
    if (stack.kind === "targets" && upstreamStatus.kind === "ready") continue;
    const heldBy = [stack, ...movedFrom].map(holdOn).find((hold) => hold !== undefined);
    const previewOnly =
      facts.limits.planOnly === true ||
      heldBy !== undefined ||
      upstreamStatus.kind === "deferred" ||
      [...notDraft(facts), ...applyBranch(facts, stack)].length > 0;
    const basis = {
      stack,
      heldBy,
      previewOnly,
      upstreamStatus,
      consumers: consumers.get(stack.state) ?? [],
      freezes: frozenBy(stack),
      movedFrom,
      undecided: undecided.has(stack.state),
      ...(isStack(stack)
        ? planFacts(stack, movedFrom, boundPlan(context, stack, upstreamStatus, previewOnly))
        : NO_PLAN),
    };
    const status = statusOf(context, basis, applying.has(stack.state));
    statuses.set(stack.state, status);
    const matches = status.kind === "applied" || status.kind === "no-changes";
    affected.set(stack.state, {
      ...basis,
      status,
      health: matches && isStack(stack) ? healthOf(context, stack) : { kind: "unwatched" },
    });
  }
  for (const old of withoutLists([...affected.values()]))
    if (isUndecidedRemoval(context, old)) holdBackSuccessors(old.stack, affected);
  return found.stacks.flatMap(({ state }) => affected.get(state) ?? []);
}

/** Whether nobody has decided yet what becomes of a removed stack's resources. */
function isUndecidedRemoval({ facts, record }: RuleContext, old: AffectedStack): boolean {
  if (!old.stack.removed || isResolved(old) || old.status.kind === "applying") return false;
  if (old.stateBlockers.length > 0) return true;
  if (old.plan === undefined) return inspected(record, old.stack.state)?.size !== 0;
  return destroyLimit(facts, old, old.plan).length > 0;
}

function holdBackSuccessors(removed: Stack, affected: ReadonlyMap<string, Affected>): void {
  for (const next of withoutLists((removed.successors ?? []).flatMap((state) => affected.get(state) ?? []))) {
    if (next.movedFrom.length === 0)
      next.stateBlockers.push({ code: "old-state-undecided", stack: next.stack, removed });
  }
}

export function isResolved({ status }: Affected): boolean {
  return status.kind === "applied" || status.kind === "no-changes" || status.kind === "abandoned";
}

/** Whether a plan or a preview of it is on its way. */
export function isPlanning({ status, expired }: Affected): boolean {
  if (status.kind === "applying") return expired;
  return status.kind === "planning" || (status.kind === "deferred" && status.previewing);
}
