import type { Discovery } from "./discovery.ts";
import type { Stack } from "./stack.ts";
import { isStack, type StackOrList } from "./target-list.ts";

/** By state: the states that come before it. */
export type Edges = ReadonlyMap<string, readonly string[]>;

/** Each item after all that it names, and otherwise as given. Names of other items are passed over. */
export function upstreamFirst<Item>(
  items: readonly Item[],
  keyOf: (item: Item) => string,
  before: (item: Item) => readonly string[],
): Item[] {
  const unvisited = new Map(items.map((item) => [keyOf(item), item]));
  const sorted: Item[] = [];
  const path: { item: Item; left: string[] }[] = [];
  const enter = (key: string): void => {
    const item = unvisited.get(key);
    unvisited.delete(key);
    if (item !== undefined) path.push({ item, left: before(item).toReversed() });
  };
  for (const item of items) {
    enter(keyOf(item));
    for (let top = path.at(-1); top !== undefined; top = path.at(-1)) {
      const next = top.left.pop();
      if (next !== undefined) enter(next);
      else sorted.push(...path.splice(-1).map((done) => done.item));
    }
  }
  return sorted;
}

/** The first states on each way up from `state` that `counts` accepts. */
export function nearest(edges: Edges, state: string, counts: (state: string) => boolean): string[] {
  const reached = new Set(edges.get(state));
  for (const each of reached) if (!counts(each)) for (const next of edges.get(each) ?? []) reached.add(next);
  return [...reached].filter(counts);
}

/** What must be through before each stack is applied: its upstreams, or for a removed one, all that stood on it. */
export function prerequisites(stacks: readonly StackOrList[]): Map<string, string[]> {
  const removed = new Set(stacks.filter((stack) => stack.removed).map(({ state }) => state));
  const edges = new Map(stacks.map(({ state }): [string, string[]] => [state, []]));
  for (const { state, links } of stacks) {
    for (const upstream of new Set([...links.after, ...links.formerlyAfter])) {
      if (removed.has(upstream)) edges.get(upstream)?.push(state);
      else if (!removed.has(state)) edges.get(state)?.push(upstream);
    }
  }
  return edges;
}

/** Leaves out the lists of targets, which `everyStack` has too. */
export function stacksByState({ stacks, upstreams }: Discovery): Map<string, Stack> {
  return new Map([...upstreams, ...stacks].filter(isStack).map((stack) => [stack.state, stack]));
}

export function everyStack({ stacks, upstreams }: Discovery): Map<string, StackOrList> {
  return new Map([...upstreams, ...stacks].map((stack) => [stack.state, stack]));
}
