import type { Blocker } from "../blockers/blocker.ts";
import type { Step } from "../commands/command.ts";
import { type Affected, type AffectedStack, isResolved, idsOf } from "../pulls/stack-status.ts";
import { withWaves } from "../rollouts/waves.ts";
import type { Discovery } from "../stacks/discovery.ts";
import { nearest, prerequisites, upstreamFirst } from "../stacks/graph.ts";
import type { Stack } from "../stacks/stack.ts";
import { isStack } from "../stacks/target-list.ts";

/** The order among the stacks that are still to be applied. */
export interface Order {
  /** By state: the nearest of them that must be applied first. */
  needs: ReadonlyMap<string, Affected[]>;
  /** Their states. */
  before: (state: string) => string[];
  /** The same without the order of waves. */
  upstreams: (state: string) => string[];
  /** The states that are deferred, or come after one that is. `/apply` passes them over. */
  later: ReadonlySet<string>;
}

export function orderOf(found: Discovery, all: readonly Affected[]): Order {
  const open = new Map(all.filter((each) => !isResolved(each)).map((each) => [each.stack.state, each]));
  const graph = prerequisites(found.stacks);
  const edges = withWaves(graph, found.stacks.filter(isStack));
  const needs = new Map(
    [...open.keys()].map((state) => [
      state,
      nearest(edges, state, (other) => open.has(other)).flatMap((other) => open.get(other) ?? []),
    ]),
  );
  const before = (state: string): string[] => (needs.get(state) ?? []).map(({ stack }) => stack.state);
  const later = new Set<string>();
  for (const state of upstreamFirst([...open.keys()], (key) => key, before)) {
    if (open.get(state)?.status.kind === "deferred" || before(state).some((other) => later.has(other)))
      later.add(state);
  }
  return { needs, before, later, upstreams: (state) => nearest(graph, state, (other) => open.has(other)) };
}

/** Each comes after those that must be applied before it. */
export function inApplyOrder<Each extends Affected>({ before }: Order, all: readonly Each[]): Each[] {
  const stateOf = ({ stack }: Each): string => stack.state;
  return upstreamFirst(all, stateOf, (each) => before(stateOf(each)));
}

export function behindDeferred({ needs, later }: Order, { stack, status }: Affected): Blocker[] {
  if (status.kind === "deferred" || !later.has(stack.state)) return [];
  const ahead = (needs.get(stack.state) ?? []).filter((other) => later.has(other.stack.state));
  return [{ code: "behind-deferred", ahead: idsOf(ahead) }];
}

export function inOrder({ needs }: Order, { stack }: Affected, going: ReadonlySet<Affected>): Blocker[] {
  const left = idsOf((needs.get(stack.state) ?? []).filter((other) => !going.has(other)));
  return left.length === 0 ? [] : [{ code: "out-of-order", ahead: left }];
}

/** Discovery refuses a cycle of edges, but an early wave may depend on a later one. */
export function notCircular(order: Order, going: readonly Affected[]): Blocker[] {
  const left = new Set(going.map(({ stack }) => stack.state));
  for (const affected of inApplyOrder(order, going)) {
    const ahead = (order.needs.get(affected.stack.state) ?? []).filter(({ stack }) => left.has(stack.state));
    left.delete(affected.stack.state);
    if (ahead.length > 0) return [{ code: "circular-waves", stackId: affected.stack.id, ahead: idsOf(ahead) }];
  }
  return [];
}

/** It may take over resources of the same names, which a destroy that is repeated afterwards would delete. */
function replaces(other: Stack, removed: Stack): boolean {
  return removed.id.startsWith(`${other.id}:removed`);
}

/** A removed stack is best destroyed while its upstreams are as it knew them. They go on if that fails. */
function bestFirst(removed: Stack, other: Stack): boolean {
  return !other.removed && (removed.links.after.includes(other.state) || replaces(other, removed));
}

/** `going` holds all that any of them needs. Each step comes after those that it waits for. */
export function stepsFor({ before, upstreams }: Order, going: readonly AffectedStack[]): Step[] {
  const steps = going.flatMap(({ stack, plan }) => {
    if (plan === undefined) return [];
    const step: Step = {
      stackId: stack.id,
      state: stack.state,
      planId: plan.id,
      counts: plan.summary.counts,
      needs: upstreams(stack.state),
      follows: [],
      begun: false,
      promoted: false,
      result: null,
    };
    return { stack, step };
  });
  const waits = new Map(steps.map(({ step }) => [step.state, before(step.state)]));
  for (const { stack: removed } of steps.filter(({ stack }) => stack.removed)) {
    for (const { stack: other, step } of steps.filter(({ stack }) => bestFirst(removed, stack))) {
      const wouldCircle = nearest(waits, removed.state, (state) => state === step.state).length > 0;
      if (wouldCircle) continue;
      (replaces(other, removed) ? step.needs : step.follows).push(removed.state);
      waits.get(step.state)?.push(removed.state);
    }
  }
  return upstreamFirst(
    steps.map(({ step }) => step),
    ({ state }) => state,
    ({ state }) => waits.get(state) ?? [],
  );
}

export interface Edge {
  from: string;
  to: string;
  carriesOutputs: boolean;
}

/** In the order of applying, so the edges between removed stacks point backwards. */
export function edgesAmong(found: Discovery, all: readonly Affected[]): Edge[] {
  const ids = new Map(all.map(({ stack }) => [stack.state, stack.id]));
  const edges = prerequisites(found.stacks);
  return all.flatMap(({ stack }) =>
    nearest(edges, stack.state, (state) => ids.has(state)).map((upstream) => ({
      from: ids.get(upstream) ?? upstream,
      to: stack.id,
      carriesOutputs: stack.links.reads.some(({ state }) => state === upstream),
    })),
  );
}
