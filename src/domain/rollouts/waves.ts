import type { Blocker } from "../blockers/blocker.ts";
import type { Step } from "../commands/command.ts";
import { directoryOf } from "../commands/selection.ts";
import { type Affected, type AffectedStack, isResolved, withoutLists, idsOf } from "../pulls/stack-status.ts";
import type { Discovery } from "../stacks/discovery.ts";
import { nearest, prerequisites, type Edges } from "../stacks/graph.ts";
import type { Stack } from "../stacks/stack.ts";
import { isStack, type StackOrList } from "../stacks/target-list.ts";
import type { Wave } from "./rollout.ts";

/** Why a step does not start though the steps upstream of it have ended. */
export interface RolloutBlock {
  /** `stop` ends the step. The others pass: by themselves, or for `promote` by a person. */
  kind: "stop" | "wait" | "promote";
  blocker: Blocker;
}

/** A list has none: each of its targets gets its own. */
export function waveWithGroup(node: StackOrList): (Wave & { group: string }) | null {
  return isStack(node) && node.rules.wave !== null ? { ...node.rules.wave, group: groupOf(node) } : null;
}

/** Waves are the default branch's, so a target that moves away still goes out with those that it left. */
function groupOf({ path, rules }: Stack): string {
  return rules.knownAs === null ? path : directoryOf(rules.knownAs);
}

function isEarlier(stack: Stack, than: Stack): boolean {
  const [own, other] = [stack.rules.wave?.index ?? Infinity, than.rules.wave?.index ?? -Infinity];
  return own < other && groupOf(stack) === groupOf(than);
}

/** Adds the order of waves, through one node for each wave rather than an edge for each pair of targets. */
export function withWaves(edges: Edges, stacks: readonly Stack[]): Edges {
  const all = new Map([...edges].map(([state, before]) => [state, [...before]]));
  for (const stack of stacks) {
    const { state, rules } = stack;
    if (rules.wave === null) continue;
    const node = (index: number): string => `${index} ${groupOf(stack)}`;
    for (let index = 0; index <= rules.wave.index; index++)
      if (!all.has(node(index))) all.set(node(index), index === 0 ? [] : [node(index - 1)]);
    all.get(node(rules.wave.index))?.push(state);
    if (rules.wave.index > 0) all.get(state)?.push(node(rules.wave.index - 1));
  }
  return all;
}

/** The affected stacks, seen as a rollout. */
export class Rollout {
  readonly #byState: ReadonlyMap<string, AffectedStack>;
  readonly #waved: readonly AffectedStack[];
  readonly #edges: Edges;

  constructor(found: Discovery, all: readonly Affected[]) {
    const stacks = withoutLists(all);
    this.#byState = new Map(stacks.map((affected) => [affected.stack.state, affected]));
    this.#waved = stacks.filter(({ stack }) => stack.rules.wave !== null);
    this.#edges = prerequisites(found.stacks);
  }

  at(state: string): AffectedStack | undefined {
    return this.#byState.get(state);
  }

  earlierWaves({ stack }: AffectedStack): AffectedStack[] {
    return this.#waved.filter((other) => isEarlier(other.stack, stack));
  }

  /** Also through stacks that have no probes of their own. */
  watchedUpstreams({ stack }: AffectedStack): AffectedStack[] {
    const isWatched = (state: string): boolean => (this.at(state)?.health.kind ?? "unwatched") !== "unwatched";
    return nearest(this.#edges, stack.state, isWatched).flatMap((state) => this.at(state) ?? []);
  }

  failingAhead(affected: AffectedStack): Blocker[] {
    const ahead = [...this.earlierWaves(affected), ...this.watchedUpstreams(affected)];
    const failing = [...new Set(ahead)].filter(({ health }) => health.kind === "failing");
    return failing.length === 0 ? [] : [{ code: "stopped", why: "probe-failing", ahead: idsOf(failing) }];
  }

  /** An upstream must have passed its probes. An earlier wave must also have baked. */
  rolloutBlock(affected: AffectedStack, step: Step): RolloutBlock | undefined {
    const earlier = this.earlierWaves(affected);
    const ahead = [...earlier, ...this.watchedUpstreams(affected)];
    const [blocker] = this.failingAhead(affected);
    if (blocker !== undefined) return { kind: "stop", blocker };
    const open = earlier.filter((each) => !isResolved(each));
    const left = open.filter(({ status }) => status.kind !== "applying" && status.kind !== "planning");
    if (left.length > 0) return { kind: "stop", blocker: { code: "stopped", why: "unapplied", ahead: idsOf(left) } };
    if (open.length > 0) return { kind: "wait", blocker: { code: "waiting", why: "earlier-waves" } };
    const bakes = earlier.flatMap(({ health }) => (health.kind === "baking" ? health.until : []));
    if (bakes.length > 0) return { kind: "wait", blocker: { code: "waiting", why: "bake", until: Math.max(...bakes) } };
    if (ahead.some(({ health }) => health.kind === "probing"))
      return { kind: "wait", blocker: { code: "waiting", why: "probes" } };
    const { wave } = affected.stack.rules;
    if (wave?.manual !== true || step.promoted) return undefined;
    return { kind: "promote", blocker: { code: "needs-promotion", wave: wave.name } };
  }
}
