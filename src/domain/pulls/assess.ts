import { notFork, notPlanOnly } from "../approval/pull-request-rules.ts";
import { toMessage, type BlockerMessage, forPlanOnly } from "../blockers/blocker.ts";
import type { Step } from "../commands/command.ts";
import { notHeld } from "../holds/hold-rules.ts";
import { stateEntry } from "../holds/repository-record.ts";
import { behindDeferred, edgesAmong, orderOf, type Edge, type Order, inApplyOrder } from "../layers/order.ts";
import { exceedsLimit, isOverridden } from "../plans/destroy-rules.ts";
import { downgradeNotes } from "../plans/downgrades.ts";
import { isWell, type Health } from "../rollouts/health.ts";
import { Rollout, type RolloutBlock } from "../rollouts/waves.ts";
import { delays } from "../runs/delays.ts";
import { moveNotes } from "../states/moves.ts";
import type { Problem } from "../text/problem.ts";
import { applyGate, planGate, pullGate } from "./gates.ts";
import { openSteps } from "./pull-request-record.ts";
import { currentDiscovery, type RuleContext } from "./rule-context.ts";
import { type Affected, affectedStacks, isAffectedStack, isPlanning, isResolved } from "./stack-status.ts";

/** Best first. Only `success` satisfies branch protection. */
export const LEVELS = ["success", "pending", "action-required", "failure"] as const;
export type Level = (typeof LEVELS)[number];

export interface StackReport extends Affected {
  /** Whether it fails `planlock/plan`. */
  failing: boolean;
  /** Those of `blockers` with which its plan fails that check. */
  planFaults: BlockerMessage[];
  blockers: BlockerMessage[];
  /** Whether `/apply` passes it over, as it is deferred or comes after a stack that is. */
  later: boolean;
  /** Why its accepted apply is not under way. */
  rolloutBlock: RolloutBlock | undefined;
  allowedBy: string | undefined;
  /** A pull request whose unlocked change this plan may undo. */
  mayRevert: number | undefined;
}

/** An open pull request as its comment and checks show it. */
export interface Assessment {
  discovering: boolean;
  stacks: StackReport[];
  /** The order among `stacks`, by id. */
  edges: Edge[];
  /** Those that concern the whole pull request. */
  blockers: BlockerMessage[];
  delays: BlockerMessage[];
  notes: Problem[];
  plan: Level;
  apply: Level;
}

function report(context: RuleContext, order: Order, rollout: Rollout, affected: Affected, step?: Step): StackReport {
  const rolloutBlock =
    step?.begun === false && isAffectedStack(affected) ? rollout.rolloutBlock(affected, step) : undefined;
  const { facts, repoRecord } = context;
  const { stack, status, heldBy } = affected;
  const { unlockedFrom } = stateEntry(repoRecord, stack.state);
  const held = (): BlockerMessage[] => notHeld(repoRecord, facts.number, heldBy).map(toMessage);
  const plain = {
    ...affected,
    later: order.later.has(stack.state),
    rolloutBlock,
    failing: false,
    planFaults: [],
    blockers: [],
    allowedBy: undefined,
    mayRevert: undefined,
  };
  switch (status.kind) {
    case "fork":
      return { ...plain, failing: true };
    case "halted":
      return { ...plain, failing: true, blockers: [...status.halt.blockers, ...held()] };
    case "blocked":
      return { ...plain, failing: true, blockers: status.blockers.map(toMessage) };
    case "deferred":
      return { ...plain, blockers: [...status.blockers.map(toMessage), ...held()] };
    case "planned": {
      if (!isAffectedStack(affected)) return plain;
      const { plan } = status;
      const planFaults = planGate(facts, affected, plan).map(toMessage);
      const failing = planFaults.length > 0;
      const lifted = exceedsLimit(affected, plan) && isOverridden(facts, affected.stack, plan);
      return {
        ...plain,
        failing,
        planFaults,
        blockers: [
          ...applyGate(context, affected, plan),
          ...(failing ? [] : [...behindDeferred(order, affected), ...rollout.failingAhead(affected)]),
        ].map(toMessage),
        allowedBy: lifted ? (plan.allowedBy ?? undefined) : undefined,
        mayRevert: unlockedFrom === null || unlockedFrom === facts.number ? undefined : unlockedFrom,
      };
    }
    case "applying": {
      if (rolloutBlock === undefined || !isAffectedStack(affected)) return plain;
      // What would refuse the step if it were to start now.
      const unmet = affected.plan === undefined ? [] : applyGate(context, affected, affected.plan);
      return { ...plain, blockers: [...unmet, rolloutBlock.blocker].map(toMessage) };
    }
    default:
      return { ...plain, blockers: affected.health.kind === "failing" ? affected.health.blockers : [] };
  }
}

/** A stack is not ready while one that it goes after is blocked, however far up. */
function markBehindFailures(order: Order, reports: readonly StackReport[]): void {
  const causes = new Map<string, string[]>();
  for (const each of inApplyOrder(order, reports)) {
    const ahead = [...new Set(order.before(each.stack.state).flatMap((state) => causes.get(state) ?? []))];
    causes.set(each.stack.state, each.failing ? [each.stack.id] : ahead);
    if (each.failing || each.status.kind !== "planned" || ahead.length === 0) continue;
    each.blockers.push(toMessage({ code: "behind-failure", ahead }));
  }
}

function levels(stacks: readonly StackReport[]): { plan: Level; apply: Level } {
  const any = (kind: string): boolean => stacks.some(({ status }) => status.kind === kind);
  const anyHealth = (kind: Health["kind"]): boolean => stacks.some(({ health }) => health.kind === kind);
  if (stacks.every((each) => isResolved(each) && isWell(each.health))) return { plan: "success", apply: "success" };
  const overtaken = stacks.some(({ status }) => status.kind === "applying" && status.plan === null);
  if (stacks.some(isPlanning) || overtaken) return { plan: "pending", apply: "pending" };
  const plan = stacks.some(({ failing }) => failing) ? "failure" : "success";
  const promotable = stacks.some(({ rolloutBlock }) => rolloutBlock?.kind === "promote");
  if ((any("applying") && !promotable) || anyHealth("probing")) return { plan, apply: "pending" };
  if (any("halted") || any("blocked") || any("fork") || anyHealth("failing")) return { plan, apply: "failure" };
  return { plan, apply: stacks.every(isResolved) ? "pending" : "action-required" };
}

export function assess(context: RuleContext, unservedPools: readonly string[] = []): Assessment {
  const current = currentDiscovery(context);
  const nothing = {
    discovering: false,
    stacks: [],
    edges: [],
    blockers: [],
    delays: delays(context.record.runs, unservedPools).map(toMessage),
    notes: [],
  };
  if (current.kind === "pending") return { ...nothing, discovering: true, plan: "pending", apply: "pending" };
  if (current.kind === "failed") return { ...nothing, blockers: current.blockers, plan: "failure", apply: "failure" };

  const { facts } = context;
  const { found } = current;
  const all = affectedStacks(context, found);
  const order = orderOf(found, all);
  const rollout = new Rollout(found, all);
  const steps = new Map(openSteps(context.record).map(({ step }) => [step.state, step]));
  const stacks = all.map((affected) => report(context, order, rollout, affected, steps.get(affected.stack.state)));
  markBehindFailures(order, stacks);
  const toApply = stacks.some(({ status }) => status.kind === "planned");
  const ofPull = toApply ? pullGate(facts) : stacks.length > 0 ? notFork(facts) : [];
  const plans = all.flatMap(({ stack, status }) =>
    "plan" in status && status.plan ? { stackId: stack.id, summary: status.plan.summary } : [],
  );
  const notes = [...downgradeNotes(plans), ...moveNotes(context, facts.number, found), ...found.notes];
  const whole = { ...nothing, stacks, edges: edgesAmong(found, all), notes, ...levels(stacks) };
  if (!facts.limits.planOnly || stacks.every(isResolved)) return { ...whole, blockers: ofPull.map(toMessage) };
  for (const each of stacks) each.blockers = each.blockers.map(forPlanOnly);
  return { ...whole, blockers: [...notPlanOnly(facts), ...notFork(facts)].map(toMessage) };
}
