import { type Checked, type Problem, refusal } from "../../domain/text/problem.ts";
import { code, plural } from "../../domain/text/text.ts";
import type { Fault } from "../roots/fault.ts";
import type { Root } from "../roots/root.ts";
import type { TreeScan } from "../roots/tree-scan.ts";
import { components, cycleIn } from "./components.ts";
import { type Edge, EdgeFinder } from "./edges.ts";
import type { Names } from "./names.ts";
import { wrongStateReads } from "./wrong-state-reads.ts";

const MAX_EDGES = 200_000;
const MAX_SHOWN = 12;

type Edges = ReadonlyMap<Root, readonly Edge[]>;

/** How the stacks of one tree depend on each other. */
export class Graph {
  readonly scan: TreeScan;
  readonly names: Names;
  /** Unknown names, cycles, and edges that would read the wrong state. */
  readonly faults: readonly Fault[];
  /** The strongly connected components, upstream first. Only a cycle has more than one stack. */
  readonly order: readonly Root[][];
  readonly #found: Edges;
  readonly #edges: Edges;
  readonly #ordering: Edges;

  private constructor(scan: TreeScan, finder: EdgeFinder, found: Edges, readFaults: readonly Fault[]) {
    this.scan = scan;
    this.names = finder.names;
    this.#found = found;
    this.#edges = withoutCycles(found);
    this.#ordering = only(this.#edges, ({ circular }) => !circular);
    this.order = componentsOf(this.#ordering);
    this.faults = [...finder.faults, ...readFaults, ...cycles(this.#ordering, this.order)];
  }

  static async of(scan: TreeScan, gone: readonly Root[] = []): Promise<Checked<Graph>> {
    const finder = new EdgeFinder(scan, gone);
    const found = new Map<Root, Edge[]>();
    const wrongReads = wrongStateReads(scan.codebase);
    const readFaults: Fault[] = [];
    let count = 0;
    for (const root of scan.roots) {
      const edges = await finder.edgesOf(root);
      found.set(root, edges);
      readFaults.push(...(await wrongReads(root, edges)));
      count += edges.length;
      if (count > MAX_EDGES) {
        const summary = `The stacks have more than ${plural(MAX_EDGES, "edge")} between them, counting each target.`;
        const remedy = "Name single targets in `depends_on` and `inputs`, and spell out where remote states are.";
        return refusal(summary, remedy);
      }
    }
    return { ok: true, value: new Graph(scan, finder, found, readFaults) };
  }

  edges(root: Root): readonly Edge[] {
    return this.#edges.get(root) ?? [];
  }

  /** The edges that were left out because they might not be real and would make a cycle. */
  dropped(root: Root): Edge[] {
    const kept = new Set(this.edges(root));
    return (this.#found.get(root) ?? []).filter((edge) => edge.guess && !kept.has(edge));
  }

  /** For each stack, the states of the first wanted stack on every way upstream. No two stacks of a cycle list each other. */
  nearest(wanted: (root: Root) => boolean): (root: Root) => string[] {
    const found = new Map<Root, ReadonlySet<string>>();
    for (const component of this.order) {
      const members = new Set(component);
      const states = new Set<string>();
      for (const { to } of component.flatMap((member) => this.#ordering.get(member) ?? [])) {
        if (members.has(to)) continue;
        for (const state of wanted(to) ? [to.state.id] : (found.get(to) ?? [])) states.add(state);
      }
      for (const member of component) found.set(member, states);
    }
    return (root) => [...(found.get(root) ?? [])].toSorted();
  }
}

function upstreamsIn(edges: Edges): (root: Root) => Root[] {
  return (root) => (edges.get(root) ?? []).map(({ to }) => to);
}

function componentsOf(edges: Edges): Root[][] {
  return components(edges.keys(), upstreamsIn(edges));
}

function only(edges: Edges, keep: (edge: Edge, from: Root) => boolean): Edges {
  return new Map([...edges].map(([root, own]) => [root, own.filter((edge) => keep(edge, root))]));
}

/** The `weak` edges that lie in a cycle and do not point the way that the other edges do. */
function closingEdges(edges: Edges, weak: (edge: Edge) => boolean): Set<Edge> {
  const groups = new Map(componentsOf(edges).flatMap((members, index) => members.map((root) => [root, index])));
  const inCycles = only(edges, (edge, from) => weak(edge) && groups.get(edge.to) === groups.get(from));
  if ([...inCycles.values()].every(({ length }) => length === 0)) return new Set();
  const strong = only(edges, (edge) => !weak(edge));
  const depths = new Map<Root, number>();
  for (const component of componentsOf(strong)) {
    const depth = component
      .flatMap(upstreamsIn(strong))
      .reduce((most, to) => Math.max(most, (depths.get(to) ?? -1) + 1), 0);
    for (const member of component) depths.set(member, depth);
  }
  const closing = only(inCycles, ({ to }, from) => (depths.get(to) ?? 0) >= (depths.get(from) ?? 0));
  return new Set([...closing.values()].flat());
}

/**
 * Drops the guessed edges that close a cycle. A `terraform_remote_state` that closes one is real, and the binary plans
 * it from the state as it stands, so that edge is kept and marked `circular`.
 */
function withoutCycles(edges: Edges): Edges {
  const dropped = closingEdges(edges, ({ guess }) => guess);
  const kept = only(edges, (edge) => !dropped.has(edge));
  const circular = closingEdges(kept, ({ by }) => by === "terraform_remote_state");
  if (circular.size === 0) return kept;
  const marked = (edge: Edge): Edge[] =>
    !circular.has(edge) ? [edge] : edge.guess || edge.to.kind === "targets" ? [] : [{ ...edge, circular: true }];
  return new Map([...kept].map(([root, own]) => [root, own.flatMap(marked)]));
}

function cycles(edges: Edges, order: readonly Root[][]): Fault[] {
  const written = only(edges, ({ by }) => by !== "Terragrunt" && by !== "terraform_remote_state");
  const faultsIn = (within: Edges, groups: readonly Root[][]): Fault[] =>
    groups.flatMap((roots) => {
      const chain = cycleIn(roots, upstreamsIn(within));
      const ids = roots.map(({ id }) => id).toSorted();
      const fault = { key: `cycle ${ids.join(" ")}`, roots, inConfig: within === written, breaksOrder: true };
      return chain.length === 0 ? [] : [{ ...fault, problem: () => cycleProblem(chain, within) }];
    });
  const inConfig = faultsIn(written, componentsOf(written));
  const reported = new Set(inConfig.flatMap(({ roots }) => roots));
  return [...inConfig, ...faultsIn(edges, order).filter(({ roots }) => !roots.some((root) => reported.has(root)))];
}

function cycleProblem(chain: readonly Root[], edges: Edges): Problem {
  const steps = chain.flatMap((root, index) => edges.get(root)?.find(({ to }) => to === chain[index + 1]) ?? []);
  const names = chain.map(({ id }) => code(id));
  const hidden = names.length - MAX_SHOWN;
  if (hidden > 1) names.splice(MAX_SHOWN - 1, hidden, `${plural(hidden, "other stack")}`);
  const kinds = [...new Set(steps.map(({ by }) => (by === "Terragrunt" ? "Terragrunt's dependencies" : code(by))))];
  return {
    summary: `These stacks need each other in a cycle: ${names.join(" → ")}.`,
    remedy: `Remove one of the edges, which come from ${kinds.join(" and ")}.`,
    ...steps[0]?.where(),
  };
}
