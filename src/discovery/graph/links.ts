import type { OutputName } from "../../config/repository/layer-fields.ts";
import { groupBy } from "../../domain/collections/group-by.ts";
import type { Links, OutputRef } from "../../domain/stacks/links.ts";
import { memoize } from "../memoize.ts";
import { workspacesOutput } from "../roots/listed-workspaces.ts";
import type { Root } from "../roots/root.ts";
import type { Edge } from "./edges.ts";
import type { Graph } from "./graph.ts";

/** A stack, with the graph of the code that it is run from. */
export interface Node {
  root: Root;
  graph: Graph;
}

export function refOf({ names }: Graph, { from, output }: OutputName): OutputRef {
  return { from, output, states: [...new Set(names.exact(from).map(({ state }) => state.id))] };
}

export type Linker = (node: Node) => Links;

/** Fills in links, once it is known which stacks are affected and which of them are removed. */
export function linkerFor(merged: Graph, affectedRoots: readonly Root[], removals: readonly Node[]): Linker {
  const removed = new Set(removals.map(({ root }) => root.state.id));
  const affected = new Set([...affectedRoots.map(({ state }) => state.id), ...removed]);
  const formerGraphs = [...new Set(removals.map(({ graph }) => graph))];
  const nearestIn = memoize((graph: Graph) => ({
    affected: graph.nearest(({ state }) => affected.has(state.id)),
    kept: graph.nearest(({ state }) => affected.has(state.id) && !removed.has(state.id)),
    removed: graph.nearest(({ state }) => removed.has(state.id)),
  }));
  const nodes = [...merged.scan.roots.map((root) => ({ root, graph: merged })), ...removals];
  const naming = nodes.flatMap(({ root, graph }) =>
    graph.edges(root).filter(({ by }) => by === "inputs" || by === "targets_from"),
  );
  const edgesTo = groupBy(naming, ({ to, by }) => `${by} ${to.state.id}`);

  return ({ root, graph }) => {
    const { wiring, state } = root;
    const formerly = formerGraphs.flatMap((former) => {
      const before = former.scan.match(root);
      return before === undefined ? [] : nearestIn(former).removed(before);
    });
    const carrying = graph.edges(root).filter(({ reads }) => reads !== null);
    const reads = [...groupBy(carrying, ({ to }) => to.state.id)].map(([upstream, edges]) => ({
      state: upstream,
      outputs: edges.some((edge) => edge.reads?.outputs === null) ? null : outputsOf(edges),
      ...(edges.every(({ circular }) => circular) && { circular: true as const }),
    }));
    const list = wiring.workspaces === null ? undefined : graph.scan.listOf(root.path);
    const workspaces = list && { from: list.path, output: workspacesOutput(list), states: [list.state.id] };
    return {
      // A remaining stack never waits for a removed one: the destroy waits for the remaining stack.
      after: nearestIn(graph)[removed.has(state.id) ? "affected" : "kept"](root),
      formerlyAfter: [...new Set(formerly)],
      reads,
      inputs: wiring.inputs.map(({ variable, ...name }) => ({ ...refOf(graph, name), variable })),
      targetsFrom: workspaces ?? (wiring.targetsFrom && refOf(graph, wiring.targetsFrom)),
      promised: wiring.outputs,
      exported: outputsOf(edgesTo.get(`inputs ${state.id}`)),
      listed: outputsOf(edgesTo.get(`targets_from ${state.id}`)),
      ...(list === root && { listsWorkspaces: true as const }),
      ...(root.blocked && !removed.has(state.id) && { blocked: root.blocked }),
    };
  };
}

function outputsOf(edges: readonly Edge[] = []): string[] {
  return [...new Set(edges.flatMap(({ reads }) => reads?.outputs ?? []))].toSorted();
}
