import type { Discovery, DiscoveryRequest } from "../../domain/stacks/discovery.ts";
import type { StackOrList } from "../../domain/stacks/target-list.ts";
import type { Checked, Problem } from "../../domain/text/problem.ts";
import type { Tree } from "../git/tree.ts";
import { stackOf, stackOrList } from "../graph/describe.ts";
import { faultsOf } from "../graph/faults.ts";
import { Graph } from "../graph/graph.ts";
import { linkerFor } from "../graph/links.ts";
import type { Context } from "../roots/context.ts";
import { DefaultBranch } from "../roots/default-branch.ts";

/** Every stack of the default branch. One that cannot be planned is listed with its fault, and spoils no other. */
export async function allStacks(tree: Tree, request: DiscoveryRequest, context: Context): Promise<Checked<Discovery>> {
  const defaultBranch = await DefaultBranch.read(tree, request, context);
  if (!defaultBranch.ok) return defaultBranch;
  const scan = defaultBranch.value.defaultScan;
  const graph = await Graph.of(scan);
  if (!graph.ok) return graph;

  const faults: Record<string, Problem> = {};
  for (const { roots, problem } of faultsOf(graph.value)) {
    const worded = problem();
    for (const { state } of roots) faults[state.id] ??= worded;
  }
  const linker = linkerFor(graph.value, scan.roots, []);
  const stacks = new Map<string, StackOrList>();
  for (const root of scan.roots) {
    const [problem] = [...root.problems, ...(await scan.inputs(root)).problems];
    if (problem !== undefined) faults[root.state.id] ??= problem;
    const stack = await stackOf({ root, graph: graph.value }, linker);
    const rules = defaultBranch.value.rulesFor(root, scan);
    // A list has to be read for its targets to be checked, also when only they have a schedule.
    const samples = root.content.kind === "targets" ? root.content.samples : [];
    const drift = rules.drift ?? samples.find(({ keys }) => keys.drift)?.keys.drift ?? null;
    // Its edges may be a cycle, and it is not planned anyway.
    const links = root.state.id in faults ? { ...stack.links, reads: [] } : stack.links;
    const reason = "it is on the default branch";
    const whole = { ...stack, links, rules: { ...rules, drift }, direct: true, reason, code: request.code };
    stacks.set(stack.state, stackOrList(root, whole));
  }
  const known = scan.roots.map(({ id }) => id);
  return { ok: true, value: { stacks: [...stacks.values()], upstreams: [], known, freezes: [], notes: [], faults } };
}
