import { groupBy } from "../../domain/collections/group-by.ts";
import { some } from "../../domain/text/text.ts";
import type { Graph } from "../graph/graph.ts";
import type { Named } from "./naming.ts";
import { type YamlPath, shown } from "./report.ts";

/** Well inside what a planlock.yml and the graph may hold. */
const MAX_GROUP_EDGES = 100_000;

function groupOf({ draft }: Named): number {
  return draft.project?.execution_order_group ?? 0;
}

/**
 * Each stack's `depends_on`. A group goes after the one before it, and order carries through stacks that are not
 * affected, so that is enough. A stack that the tree has never depends on one that it lacks.
 */
export function orderOf(stacks: readonly Named[], graph: Graph): ReadonlyMap<string, string[]> {
  const dependsOn = new Map<string, string[]>();
  const dependents = new Map<string, string[]>();
  const link = (id: string, upstream: string): void => {
    if (dependents.get(upstream)?.push(id) === undefined) dependents.set(upstream, [id]);
  };
  for (const root of graph.scan.roots) for (const { to, guess } of graph.edges(root)) if (!guess) link(root.id, to.id);

  /** Takes no edge that would close a cycle with those so far, which start with the edges in the code. */
  function add({ id, draft }: Named, upstreams: readonly string[], place: YamlPath): void {
    const behind = new Set([id]);
    for (const each of behind) for (const dependent of dependents.get(each) ?? []) behind.add(dependent);
    const kept = upstreams.filter((each) => !behind.has(each));
    const cyclic = upstreams.filter((each) => behind.has(each));
    for (const upstream of kept) link(id, upstream);
    if (kept.length > 0) dependsOn.set(id, [...new Set([...(dependsOn.get(id) ?? []), ...kept])]);
    if (cyclic.length === 0) return;
    const summary = `That ${shown(id)} goes after ${some(cyclic)} is not carried over: it would make a cycle.`;
    draft.report.add(place, summary, "What the code reads decides first, then `depends_on`, then the groups.");
  }

  const exists = ({ id }: Named): boolean => graph.scan.at(id) !== undefined;
  const byName = new Map(stacks.map((stack) => [stack.draft.project?.name, stack]));
  for (const stack of stacks) {
    const { project, report } = stack.draft;
    const place = [...stack.draft.place, "depends_on"];
    const upstreams = (project?.depends_on ?? []).flatMap((name) => {
      const upstream = byName.get(name);
      if (upstream !== undefined && (exists(upstream) || !exists(stack))) return upstream.id;
      const summary = `The dependency on ${shown(name)} is not carried over.`;
      report.add(place, summary, "No stack came of a project of that name.");
      return [];
    });
    add(stack, upstreams, place);
  }

  const ordered = (stacks.some(exists) ? stacks.filter(exists) : stacks).toSorted((a, b) => groupOf(a) - groupOf(b));
  const groups = [...groupBy(ordered, (stack) => String(groupOf(stack))).values()];
  const edges = groups.reduce((sum, group, index) => sum + group.length * (groups[index - 1]?.length ?? 0), 0);
  for (const [index, group] of groups.slice(1).entries()) {
    const before = (groups[index] ?? []).map(({ id }) => id);
    for (const stack of group) {
      const place = [...stack.draft.place, "execution_order_group"];
      if (edges <= MAX_GROUP_EDGES) add(stack, before, place);
      else {
        const summary = "`execution_order_group` is not carried over: the groups would make too many edges.";
        stack.draft.report.add(place, summary, "Name what each stack needs under `depends_on`.");
      }
    }
  }
  return dependsOn;
}
