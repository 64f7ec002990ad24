import { groupBy } from "../../domain/collections/group-by.ts";
import type { Code } from "../../domain/stacks/stack.ts";
import { code } from "../../domain/text/text.ts";
import type { Graph } from "../graph/graph.ts";
import { type Node, refOf } from "../graph/links.ts";
import type { Root } from "../roots/root.ts";

/** When targets trade states, a name gives another value although no output changes. */
export function rewired(root: Root, { base, merged }: { base: Graph; merged: Graph }): string | null {
  const moved = root.wiring.inputs.find((input) => {
    if (merged.names.exact(input.from).some(({ kind }) => kind === "targets")) return false;
    const [before, now] = [new Set(refOf(base, input).states), refOf(merged, input).states];
    return before.size > 0 && now.length > 0 && !now.some((state) => before.has(state));
  });
  return moved === undefined ? null : `its input from ${code(moved.from)} now comes from another state`;
}

/** Adds everything that reads an affected or a removed stack, however far downstream. */
export function addReaders(
  reasons: Map<Root, string>,
  removals: readonly { id: string; root: Root }[],
  graph: Graph,
): void {
  const { scan } = graph;
  const reads = scan.roots.flatMap((reader) =>
    graph.edges(reader).flatMap((edge) => (edge.reads === null ? [] : [{ reader, state: edge.to.state.id }])),
  );
  const readers = groupBy(reads, ({ state }) => state);
  const queue = [...[...reasons.keys()].map((root) => ({ id: root.id, root })), ...removals];
  for (const { id, root } of queue) {
    for (const { reader } of readers.get(root.state.id) ?? []) {
      for (const reached of [reader, scan.listOf(reader.path) ?? reader]) {
        if (reasons.has(reached)) continue;
        reasons.set(reached, `it reads outputs of ${code(id)}`);
        queue.push({ id: reached.id, root: reached });
      }
    }
  }
}

export type NodeWithCode = Node & { from: Code | "base" | "merged" };

/** The upstreams that `nodes` read and that are not among them, with whatever gives those upstreams their targets. */
export function upstreamsOf(nodes: readonly NodeWithCode[], merged: Graph): NodeWithCode[] {
  const seen = new Set(nodes.map(({ root }) => root.state.id));
  const all = [...nodes];
  for (const [index, { root, graph, from }] of all.entries()) {
    // Reading from a list of targets means reading all that the list reads.
    const whole = index < nodes.length || root.kind === "targets";
    const read = graph.edges(root).filter(({ reads, by }) => reads !== null && (whole || by === "targets_from"));
    for (const upstream of [...read.map(({ to }) => to), graph.scan.listOf(root.path) ?? root]) {
      if (seen.has(upstream.state.id)) continue;
      seen.add(upstream.state.id);
      const now = merged.scan.match(upstream);
      all.push(now === undefined ? { root: upstream, graph, from } : { root: now, graph: merged, from: "merged" });
    }
  }
  return all.slice(nodes.length);
}
