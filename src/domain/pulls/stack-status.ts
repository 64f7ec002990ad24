import { isDeepStrictEqual } from "node:util";
import type { Blocker } from "../blockers/blocker.ts";
import type { Discovery } from "../stacks/discovery.ts";
import { entryOf, openSteps, type Docket, type Halt, type Plan } from "./pull-request-record.ts";
import { feedOf, willChange, type Feed, type Supply } from "../layers/upstream-status.ts";
import { everyStack, upstreamFirst } from "../stacks/graph.ts";
import { groupBy } from "../collections/group-by.ts";
import { healthOf, type Health } from "../rollouts/health.ts";
import { foreignHolds, stateEntry, type Hold, type Ledger } from "../holds/repository-record.ts";
import { inspected, movesOf } from "../states/moves.ts";
import { appliedDigest } from "../layers/outputs-run.ts";
import { orderedReads } from "../layers/reads.ts";
import { lacksOutputs, NO_PREVIEW } from "../blockers/run-failures.ts";
import { planRequested } from "../plans/autoplan-rule.ts";
import { awaitsPerson, seenByPerson } from "../approval/bot-rules.ts";
import { freezesOn, type Spell } from "../rollouts/freeze-rules.ts";
import { destroyLimit } from "../plans/destroy-rules.ts";
import { applyBranch, notDraft } from "../approval/pull-request-rules.ts";
import { consumersOf, outputContract, type Consumer } from "../layers/output-rules.ts";
import { policyVerdict } from "../plans/policy-rules.ts";
import {
  doubtAboutDestroy,
  expectedState,
  lastApplies,
  oldStateUndecided,
  rightlyMoved,
  sameStateAsBase,
  stateOfItsOwn,
  successorsRead,
} from "../states/state-rules.ts";
import type { Binding } from "../runs/run.ts";
import { concerns, isApplied } from "./final-status.ts";
import type { Situation } from "./rule-context.ts";
import type { Stack } from "../stacks/stack.ts";

export type Status =
  | { kind: "fork" | "planning" }
  | { kind: "abandoned"; by: string }
  | { kind: "halted"; halt: Halt }
  /** The outputs that it reads cannot be had, and no apply upstream will change that. */
  | { kind: "blocked"; blockers: Blocker[] }
  /** It waits for outputs. Its plan is a preview. */
  | { kind: "deferred"; blockers: Blocker[]; plan: Plan | null; previewing: boolean }
  /** `plan` is null for an apply of code that has since been replaced, and is not planned until the apply ends. */
  | { kind: "applying" | "applied"; plan: Plan | null }
  | { kind: "planned" | "no-changes"; plan: Plan };

/** Where one affected stack stands. */
export interface Standing {
  stack: Stack;
  status: Status;
  /** Another pull request's hold on it. */
  heldBy: Hold | undefined;
  /** Whether a plan made now could only be a preview. */
  previewOnly: boolean;
  /** The plan that may be acted on, if there is one. */
  plan: Plan | undefined;
  feed: Feed;
  consumers: Consumer[];
  /** Whether its plan would be good but for its age. */
  expired: boolean;
  freezes: Spell[];
  health: Health;
  /** The removed stacks whose state it has. They are not destroyed, and its holds cover their addresses too. */
  movedFrom: Stack[];
  /** Whether it waits for its state to be compared with another. */
  undecided: boolean;
  /** Why its plan may not be of its own state. */
  stateBlockers: Blocker[];
  /** Why its destroy needs a maintainer, whatever `max_destroy` is. */
  doubt: string | undefined;
}

export function supplyOf(feed: Feed): Supply | undefined {
  if (feed.kind === "ready") return feed.supply;
  return feed.kind === "deferred" && typeof feed.preview === "object" ? feed.preview : undefined;
}

export function bindingOf(docket: Docket, ledger: Ledger, stack: Stack, feed: Feed): Binding {
  return {
    revision: docket.revision?.serial ?? 0,
    digest: stack.digest,
    generation: stateEntry(ledger, stack.state).generation,
    upstream: supplyOf(feed)?.upstream ?? null,
    deferred: feed.kind === "deferred",
    policies: stack.rules.policies?.digest ?? null,
  };
}

export function expiresAt(stack: Stack, plan: Plan): number {
  return plan.plannedAt + stack.rules.planTtlMs;
}

function boundPlan({ docket, ledger }: Situation, stack: Stack, feed: Feed, previewOnly: boolean): Plan | undefined {
  const { plan } = entryOf(docket, stack.state);
  if (plan === null || plan.retired) return undefined;
  if (plan.preview && !previewOnly && plan.summary.mocked.length === 0) return undefined;
  const binding = bindingOf(docket, ledger, stack, feed);
  // An empty state stays empty, even when its upstream is destroyed next.
  const spent = stack.removed && !plan.summary.hasChanges && !plan.preview;
  const wanted = spent ? { ...binding, upstream: plan.binding.upstream, deferred: false } : binding;
  return isDeepStrictEqual(plan.binding, wanted) ? plan : undefined;
}

type Basis = Omit<Standing, "status" | "health">;

function plannedStatus({ stack, heldBy, consumers, stateBlockers }: Basis, plan: Plan): Status {
  const { hasChanges, mocked, outputs, policy, skipped } = plan.summary;
  if (mocked.length > 0) return { kind: "deferred", blockers: [lacksOutputs(mocked)], plan, previewing: false };
  const unchanged = !hasChanges && !plan.preview && heldBy === undefined;
  const faults = [
    ...outputContract(stack, outputs, consumers),
    ...(skipped === undefined ? policyVerdict(stack, policy) : []),
    ...stateBlockers,
  ];
  return { kind: unchanged && faults.length === 0 ? "no-changes" : "planned", plan };
}

/** A preview that fails says little: it may be the missing outputs that fail it. */
function deferredStatus(feed: Extract<Feed, { kind: "deferred" }>, plan: Plan | undefined, halt: Halt | null): Status {
  const failed = halt?.kind === "plan-failed" ? [NO_PREVIEW] : [];
  const previewing = feed.preview !== "none" && plan === undefined && halt === null;
  return { kind: "deferred", blockers: [...feed.blockers, ...failed], plan: plan ?? null, previewing };
}

function statusOf({ docket, ledger, facts }: Situation, basis: Basis, applying: boolean): Status {
  const { stack, heldBy, plan, feed } = basis;
  const entry = entryOf(docket, stack.state);
  if (facts.fork) return { kind: "fork" };
  if (applying) return { kind: "applying", plan: entry.plan?.binding.digest === stack.digest ? entry.plan : null };
  if (heldBy === undefined && entry.abandoned?.digest === stack.digest)
    return { kind: "abandoned", by: entry.abandoned.by };
  const digest = appliedDigest(stack, feed.kind === "ready" ? feed.supply.upstream : "unknown");
  if (isApplied(ledger, facts.number, stack.state, digest)) return { kind: "applied", plan: entry.plan };

  if (entry.halt !== null && !("binding" in entry.halt)) return { kind: "halted", halt: entry.halt };
  if (awaitsPerson({ docket, facts })) return { kind: "blocked", blockers: seenByPerson({ docket, facts }) };
  if (basis.undecided) return { kind: "planning" };
  const unasked = planRequested(docket, stack);
  if (unasked.length > 0 && plan === undefined) return { kind: "blocked", blockers: unasked };
  const halt = isDeepStrictEqual(entry.halt?.binding, bindingOf(docket, ledger, stack, feed)) ? entry.halt : null;
  if (feed.kind === "deferred" && (plan?.preview ?? true)) return deferredStatus(feed, plan, halt);
  if (halt?.kind === "lacks-outputs")
    return { kind: "deferred", blockers: halt.blockers, plan: null, previewing: false };
  if (halt !== null) return { kind: "halted", halt };
  if (plan !== undefined) return plannedStatus(basis, plan);
  return feed.kind === "broken" ? { kind: "blocked", blockers: feed.blockers } : { kind: "planning" };
}

/**
 * The stacks that the pull request affects as things stand, in discovery's order. One that only reads an affected
 * stack is among them once what it reads changes. A `targets_from` gives way to its targets once its list is settled.
 */
export function standings(situation: Situation, found: Discovery): Standing[] {
  const { docket, ledger, facts } = situation;
  const holdOn = foreignHolds(ledger, facts.number);
  const applying = new Set(openSteps(docket).map(({ step }) => step.state));
  const consumers = consumersOf(found.stacks);
  const frozenBy = freezesOn(situation, found);
  const isConcerned = concerns(docket, ledger, facts.number, found);
  const world = { docket, ledger, stacks: everyStack(found), statuses: new Map<string, Status>() };
  const reads = ({ links, removed }: Stack): string[] => (removed ? [] : orderedReads(links).map(({ state }) => state));

  const { undecided, movedTo } = movesOf(situation, facts.number, found);
  const moved = groupBy(
    found.stacks.filter(({ state }) => movedTo.has(state)),
    ({ state }) => movedTo.get(state) ?? "",
  );
  const lastApply = lastApplies(ledger, found);

  const affected = new Map<string, Standing>();
  for (const listed of upstreamFirst(found.stacks, ({ state }) => state, reads)) {
    if (movedTo.has(listed.state) || (!isConcerned(listed) && !willChange(listed, world))) continue;
    const movedFrom = moved.get(listed.state) ?? [];
    // Rules follow the state, so another spelling at another path gains no looser ones.
    const [former] = listed.rules.knownAs === null ? movedFrom : [];
    const stack = former === undefined ? listed : { ...listed, rules: former.rules };
    const feed = feedOf(stack, world);
    if (stack.kind === "targets" && feed.kind === "ready") continue;
    const heldBy = [stack, ...movedFrom].map(holdOn).find((hold) => hold !== undefined);
    const previewOnly =
      facts.limits.planOnly === true ||
      heldBy !== undefined ||
      feed.kind === "deferred" ||
      [...notDraft(facts), ...applyBranch(facts, stack)].length > 0;
    const bound = boundPlan(situation, stack, feed, previewOnly);
    const expired = bound !== undefined && !bound.preview && situation.now >= expiresAt(stack, bound);
    const basis = {
      stack,
      heldBy,
      previewOnly,
      plan: expired ? undefined : bound,
      expired: expired && entryOf(docket, stack.state).halt === null,
      feed,
      consumers: consumers.get(stack.state) ?? [],
      freezes: frozenBy(stack),
      movedFrom,
      undecided: undecided.has(stack.state),
      stateBlockers: [
        // Each says in its own way that this is not the stack's state, so the first is enough.
        ...([
          expectedState(ledger, [stack, ...movedFrom], lastApply, bound?.summary.state),
          rightlyMoved(situation, [stack, ...movedFrom], bound?.summary),
          sameStateAsBase(situation, stack, bound?.summary.state),
        ].find(({ length }) => length > 0) ?? []),
        ...successorsRead(docket, stack),
        ...stateOfItsOwn(docket, stack, world.stacks),
      ],
      doubt: doubtAboutDestroy(docket, stack, world.stacks),
    };
    const status = statusOf(situation, basis, applying.has(stack.state));
    world.statuses.set(stack.state, status);
    const matches = status.kind === "applied" || status.kind === "no-changes";
    affected.set(stack.state, {
      ...basis,
      status,
      health: matches ? healthOf(situation, stack) : { kind: "unwatched" },
    });
  }
  for (const old of affected.values()) if (hasOpenFate(situation, old)) holdBackSuccessors(old.stack, affected);
  return found.stacks.flatMap(({ state }) => affected.get(state) ?? []);
}

/** Whether nobody has yet said what becomes of a removed stack's resources. */
function hasOpenFate({ facts, docket }: Situation, old: Standing): boolean {
  if (!old.stack.removed || isSettled(old) || old.status.kind === "applying") return false;
  if (old.stateBlockers.length > 0) return true;
  if (old.plan === undefined) return inspected(docket, old.stack.state)?.size !== 0;
  return destroyLimit(facts, old, old.plan).length > 0;
}

function holdBackSuccessors(removed: Stack, affected: ReadonlyMap<string, Standing>): void {
  for (const next of (removed.successors ?? []).flatMap((state) => affected.get(state) ?? [])) {
    if (next.movedFrom.length === 0) next.stateBlockers.push(oldStateUndecided(next.stack, removed));
  }
}

export function isSettled({ status }: Standing): boolean {
  return status.kind === "applied" || status.kind === "no-changes" || status.kind === "abandoned";
}

/** Whether a plan or a preview of it is on its way. */
export function isPlanning({ status, expired }: Standing): boolean {
  if (status.kind === "applying") return expired;
  return status.kind === "planning" || (status.kind === "deferred" && status.previewing);
}
