import { groupBy } from "../../../domain/collections/group-by.ts";
import { upstreamFirst } from "../../../domain/stacks/graph.ts";
import type { PullRequestOverview, StackOverview } from "../../comments/overview.ts";

/** A wave's targets stand together, and any other stack stands alone. */
export interface Block {
  wave: StackOverview["wave"];
  stacks: StackOverview[];
}

export function blocksOf(stacks: readonly StackOverview[]): Block[] {
  const blocks = groupBy(stacks, ({ id, wave }) =>
    wave === null ? `stack ${id}` : `wave ${wave.index} ${wave.group}`,
  );
  return [...blocks.values()].map((members) => ({ wave: members[0]?.wave ?? null, stacks: members }));
}

/** Each wave with the next of its directory that has an affected target. */
export function waveOrder(blocks: readonly Block[]): [Block, Block][] {
  const last = new Map<string, Block>();
  return blocks
    .toSorted((a, b) => (a.wave?.index ?? 0) - (b.wave?.index ?? 0))
    .flatMap((block): [Block, Block][] => {
      if (block.wave === null) return [];
      const earlier = last.get(block.wave.group);
      last.set(block.wave.group, block);
      return earlier === undefined ? [] : [[earlier, block]];
    });
}

/** For each stack, those that an edge or a wave puts directly before it. */
function predecessors(stacks: readonly StackOverview[], edges: PullRequestOverview["edges"]): (id: string) => string[] {
  const before = new Map(stacks.map(({ id }): [string, string[]] => [id, []]));
  for (const { from, to } of edges) before.get(to)?.push(from);
  for (const [earlier, later] of waveOrder(blocksOf(stacks)))
    for (const { id } of later.stacks) before.get(id)?.push(...earlier.stacks.map((stack) => stack.id));
  return (id) => before.get(id) ?? [];
}

/** Leaves out an edge that carries no outputs, when a longer path already gives the same order. */
export function essentialEdges(
  stacks: readonly StackOverview[],
  edges: PullRequestOverview["edges"],
): PullRequestOverview["edges"] {
  const before = predecessors(stacks, edges);
  const further = new Map(
    stacks.map(({ id }) => {
      const reached = new Set(before(id).flatMap(before));
      for (const other of reached) for (const next of before(other)) reached.add(next);
      return [id, reached];
    }),
  );
  return edges.filter(({ from, to, carriesOutputs }) => carriesOutputs || further.get(to)?.has(from) !== true);
}

/** Each stack in the step after the last of those that it waits for. */
export function stepsOf(stacks: readonly StackOverview[], edges: PullRequestOverview["edges"]): StackOverview[][] {
  const before = predecessors(stacks, edges);
  const [depths, steps]: [Map<string, number>, StackOverview[][]] = [new Map(), []];
  for (const stack of upstreamFirst(
    stacks,
    ({ id }) => id,
    ({ id }) => before(id),
  )) {
    const depth = before(stack.id).reduce((deepest, id) => Math.max(deepest, (depths.get(id) ?? -1) + 1), 0);
    depths.set(stack.id, depth);
    (steps[depth] ??= []).push(stack);
  }
  return steps;
}
