import { posix } from "node:path";
import { isMarkdown } from "../../domain/stacks/footprint.ts";
import type { Code, Stack } from "../../domain/stacks/stack.ts";
import type { TargetList } from "../../domain/stacks/target-list.ts";
import type { Checked, Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { stackOf, stackOrList } from "../graph/describe.ts";
import { foreignEngines } from "../graph/foreign-engines.ts";
import { Graph } from "../graph/graph.ts";
import { linkerFor, type Node } from "../graph/links.ts";
import { movedLists } from "../graph/moved-lists.ts";
import { isConfigFile } from "../inputs/input-set.ts";
import type { DefaultBranch } from "../roots/default-branch.ts";
import { targetIn } from "../roots/listed-targets.ts";
import type { Root } from "../roots/root.ts";
import type { Change, CompareRequest } from "./change.ts";
import { addReaders, rewired, type NodeWithCode, upstreamsOf } from "./readers.ts";
import { isOutsideWhenModified, reasonFor } from "./reason.ts";
import { findRemovals, freeId } from "./removals.ts";
import { baseStateOf, codeRemains, takerOf } from "./stranded-states.ts";
import { relatedStacks, mayBeRespelled } from "./successors.ts";
import { VersionFloors } from "./version-floors.ts";

/** A stack with the tree that it is run from, which the worker turns into its `code`. */
export interface FoundStack extends Omit<Stack, "code"> {
  from: Code | "base" | "merged";
}

export type Finding = FoundStack | TargetList<FoundStack>;

export interface AffectedStacks {
  stacks: Finding[];
  upstreams: Finding[];
  /** The states of both that may be one under two addresses. */
  compared: string[];
  graphs: { base: Graph; merged: Graph };
  /** The roots behind `stacks`, and those of them that are direct. */
  roots: Root[];
  direct: ReadonlySet<Root>;
  /** The changed paths that are no stack's inputs. */
  unclaimed: string[];
  problems: Problem[];
}

/** The stacks that a change alters or removes, those that read them, and the upstreams that all of these read. */
export async function findAffected(
  change: Change,
  requested: CompareRequest,
  defaultBranch: DefaultBranch,
): Promise<Checked<AffectedStacks>> {
  const { base, merged, paths } = change;
  const edited = new Set(
    paths.filter((path) => !isMarkdown(path) && !isConfigFile(path)).map((path) => posix.dirname(path)),
  );
  const problems = merged.found.modules.flatMap((module) => (edited.has(module.directory) ? module.problems : []));
  const found = await findRemovals(change, requested.held);
  if (!found.ok) return { ok: false, problems: [...problems, ...found.problems] };

  const gone = found.value.filter(({ root }) => requested.comparesStates ?? !mayBeRespelled(root, merged));
  const goneRoots = gone.map(({ root }) => root);
  const graph = await Graph.of(merged, goneRoots);
  if (!graph.ok) return graph;
  // Only a removal needs the base's graph, so a change that brings it within the limits can merge.
  const baseGraph = await Graph.of(base);
  const graphs = { base: baseGraph.ok ? baseGraph.value : graph.value, merged: graph.value };
  const former = new Map([[base, baseGraph]]);
  const removals = [];
  for (const removal of gone) {
    const own = former.get(removal.scan) ?? (await Graph.of(removal.scan));
    if (!own.ok) return own;
    former.set(removal.scan, own);
    removals.push({ ...removal, graph: own.value });
    // A destroy reads outputs too.
    const readFaults = own.value.faults.filter(({ breaksReads, roots }) => breaksReads && roots.includes(removal.root));
    for (const fault of readFaults.map(({ problem }) => problem())) {
      problems.push({ ...fault, remedy: `${fault.remedy} Merge that before the stack is removed.` });
    }
  }
  const surelyGone = goneRoots.filter((root) => !mayBeRespelled(root, merged));
  problems.push(...movedLists(graphs, surelyGone));

  const reasons = new Map<Root, string>();
  const asked = reasonsAsked(requested);
  for (const root of merged.roots) {
    const reason = (await reasonFor(root, change)) ?? rewired(root, graphs) ?? asked(root);
    if (reason !== null) reasons.set(root, reason);
  }
  const direct = new Set(reasons.keys());
  const onRequest = new Set([...direct].filter((root) => asked(root) === null && isOutsideWhenModified(root, change)));
  for (const root of direct) {
    const list = merged.listOf(root.path);
    if (list !== undefined && !direct.has(list)) reasons.set(list, `its target ${code(root.id)} is affected`);
    if (list !== undefined) direct.add(list);
    problems.push(...(await merged.inputs(root)).problems);
  }
  addReaders(reasons, removals, graphs.merged);

  const linker = linkerFor(graphs.merged, [...reasons.keys()], removals);
  const related = await relatedStacks(change, removals, direct);
  const floors = new VersionFloors(defaultBranch.defaultScan, related.relatives);
  const describe = async (node: Node, more: Partial<FoundStack>): Promise<Finding> => {
    const stack = await stackOf(node, linker);
    const own = defaultBranch.rulesFor(node.root, base);
    const rules = onRequest.has(node.root) ? { onRequest: "when_modified" as const, ...own } : own;
    const settings = { ...stack.settings, ...(await floors.of(node.root, node.graph.scan)) };
    return stackOrList(node.root, { ...stack, settings, rules, from: "merged", ...more });
  };
  const stacks: Finding[] = [];
  for (const [root, reason] of reasons) {
    const stateTakenBy = takerOf(root, change);
    const baseState = requested.comparesStates && direct.has(root) ? baseStateOf(root, base) : undefined;
    const more = {
      ...related.relatives.get(root),
      ...(baseState && { baseState }),
      ...(stateTakenBy && { stateTakenBy }),
    };
    stacks.push(await describe({ root, graph: graphs.merged }, { reason, direct: direct.has(root), ...more }));
  }
  for (const removal of removals) {
    const { root, id, digest, reason, from } = removal;
    const remains = await codeRemains(root, merged);
    const more = { ...related.relatives.get(root), ...(remains && { codeRemains: remains }) };
    stacks.push(await describe(removal, { id, digest, reason, from, direct: true, removed: true, ...more }));
  }

  const kept = [...reasons.keys()].map((root): NodeWithCode => ({ root, graph: graphs.merged, from: "merged" }));
  const nodes = [...kept, ...removals];
  const taken = new Set([...merged.roots, ...removals].map(({ id }) => id));
  const upstreams: Finding[] = [];
  const read = upstreamsOf(nodes, graphs.merged);
  // Whatever may be run needs its engine and its version, affected or not.
  problems.push(...[...nodes, ...read].flatMap(({ root }) => root.tooling.problems));
  problems.push(...[...nodes, ...read].flatMap((node) => foreignEngines(node.root, node.graph)));
  problems.push(...kept.flatMap(({ root }) => floors.olderEngine(root)));
  for (const { from, ...node } of read) {
    upstreams.push(await describe(node, { from, id: from === "merged" ? node.root.id : freeId(node.root.id, taken) }));
  }
  const listed = new Set([...stacks, ...upstreams].map(({ state }) => state));
  for (const root of related.compared) {
    if (listed.has(root.state.id)) continue;
    listed.add(root.state.id);
    upstreams.push(await describe({ root, graph: graphs.merged }, { reason: "another stack may have its state" }));
  }
  const byId = (a: Finding, b: Finding): number => (a.id < b.id ? -1 : 1);
  return {
    ok: true,
    value: {
      stacks: stacks.toSorted(byId),
      upstreams: upstreams.toSorted(byId),
      compared: [...related.compared].map(({ state }) => state.id),
      graphs,
      roots: nodes.map(({ root }) => root),
      direct,
      unclaimed: await unclaimed(change, direct),
      problems,
    },
  };
}

/** A target that is held or added may be one that only its directory's list will show. */
function reasonsAsked({ held, added }: CompareRequest): (root: Root) => string | null {
  const states = new Set(held.map(({ state }) => state));
  const heldIn = new Set(held.map(({ stackId }) => targetIn(stackId)?.path));
  const [names, addedIn] = [new Set(added), new Set(added.map((id) => targetIn(id)?.path))];
  return ({ id, path, kind, state }) => {
    if (states.has(state.id)) return "this pull request holds its state";
    if (kind === "targets" && heldIn.has(path)) return "this pull request holds one of its targets";
    return names.has(id) || names.has(path) || (kind === "targets" && addedIn.has(path))
      ? "it was added with `/plan`"
      : null;
  };
}

async function unclaimed({ base, merged, paths }: Change, direct: ReadonlySet<Root>): Promise<string[]> {
  const left = new Set(paths);
  for (const root of direct) for (const path of (await merged.inputs(root)).files.keys()) left.delete(path);
  for (const root of base.roots) {
    const now = merged.at(root.id);
    if (now !== undefined && !direct.has(now)) continue;
    for (const path of (await base.inputs(root)).files.keys()) if (!merged.tree.entries.has(path)) left.delete(path);
  }
  return [...left];
}
