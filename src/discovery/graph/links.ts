import type { OutputName } from "../../config/repository/layer-fields.ts";
import { groupBy } from "../../domain/collections/group-by.ts";
import type { Links, OutputRef } from "../../domain/stacks/links.ts";
import { workspacesOutput } from "../roots/listed-workspaces.ts";
import type { Root } from "../roots/root.ts";
import type { Graph } from "./graph.ts";

/** A stack, with the graph of the code that it is run from. */
export interface Node {
  root: Root;
  graph: Graph;
}

export function refOf({ names }: Graph, { from, output }: OutputName): OutputRef {
  return { from, output, states: [...new Set(names.exact(from).map(({ state }) => state.id))] };
}

/** Fills in links, once it is known which stacks are affected and which of them are removed. */
export class Linker {
  readonly #affected: ReadonlySet<string>;
  readonly #removed: ReadonlySet<string>;
  readonly #former: readonly Graph[];
  readonly #nearest = new Map<Graph, Record<"affected" | "kept" | "removed", (root: Root) => string[]>>();
  readonly #named = { inputs: new Map<string, Set<string>>(), targets_from: new Map<string, Set<string>>() };

  constructor(merged: Graph, affected: readonly Root[], removed: readonly Node[]) {
    this.#removed = new Set(removed.map(({ root }) => root.state.id));
    this.#affected = new Set([...affected.map(({ state }) => state.id), ...this.#removed]);
    this.#former = [...new Set(removed.map(({ graph }) => graph))];
    for (const { root, graph } of [...merged.scan.roots.map((one) => ({ root: one, graph: merged })), ...removed]) {
      for (const { to, by, reads } of graph.edges(root)) {
        if (by !== "inputs" && by !== "targets_from") continue;
        const outputs = this.#named[by].get(to.state.id) ?? new Set<string>();
        for (const output of reads?.outputs ?? []) outputs.add(output);
        this.#named[by].set(to.state.id, outputs);
      }
    }
  }

  linksOf({ root, graph }: Node): Links {
    const { wiring, state } = root;
    const formerly = this.#former.flatMap((former) => {
      const before = former.scan.match(root);
      return before === undefined ? [] : this.#nearestIn(former).removed(before);
    });
    const carrying = graph.edges(root).filter(({ reads }) => reads !== null);
    const reads = [...groupBy(carrying, ({ to }) => to.state.id)].map(([upstream, edges]) => ({
      state: upstream,
      outputs: edges.some((edge) => edge.reads?.outputs === null)
        ? null
        : [...new Set(edges.flatMap((edge) => edge.reads?.outputs ?? []))].toSorted(),
      ...(edges.every(({ circular }) => circular) && { circular: true as const }),
    }));
    const list = wiring.workspaces === null ? undefined : graph.scan.listOf(root.path);
    const workspaces = list && { from: list.path, output: workspacesOutput(list), states: [list.state.id] };
    return {
      // A remaining stack never waits for a removed one: the destroy waits for the remaining stack.
      after: this.#nearestIn(graph)[this.#removed.has(state.id) ? "affected" : "kept"](root),
      formerlyAfter: [...new Set(formerly)],
      reads,
      inputs: wiring.inputs.map(({ variable, ...name }) => ({ ...refOf(graph, name), variable })),
      targetsFrom: workspaces ?? (wiring.targetsFrom && refOf(graph, wiring.targetsFrom)),
      promised: wiring.outputs,
      exported: [...(this.#named.inputs.get(state.id) ?? [])].toSorted(),
      listed: [...(this.#named.targets_from.get(state.id) ?? [])].toSorted(),
      ...(list === root && { listsWorkspaces: true as const }),
      ...(root.blocked && !this.#removed.has(state.id) && { blocked: root.blocked }),
    };
  }

  #nearestIn(graph: Graph): Record<"affected" | "kept" | "removed", (root: Root) => string[]> {
    const nearest = this.#nearest.get(graph) ?? {
      affected: graph.nearest(({ state }) => this.#affected.has(state.id)),
      kept: graph.nearest(({ state }) => this.#affected.has(state.id) && !this.#removed.has(state.id)),
      removed: graph.nearest(({ state }) => this.#removed.has(state.id)),
    };
    this.#nearest.set(graph, nearest);
    return nearest;
  }
}
