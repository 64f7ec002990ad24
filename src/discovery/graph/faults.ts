import { groupBy } from "../../domain/collections/group-by.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import type { Fault } from "../roots/fault.ts";
import type { TreeScan } from "../roots/tree-scan.ts";
import { settingFaults } from "../settings/setting-faults.ts";
import { sharedStates } from "../states/shared-states.ts";
import type { Graph } from "./graph.ts";

export function faultsOf(graph: Graph): Fault[] {
  const { scan } = graph;
  const settings = scan.roots.flatMap((root) => settingFaults(root, scan));
  // A placeholder that was not filled would show again as an unknown name or a shared state.
  const unsound = new Set(settings.flatMap(({ roots }) => roots));
  const others = [...sharedIds(scan), ...sharedStates(scan), ...graph.faults];
  return [...settings, ...others.filter(({ roots }) => !roots.every((root) => unsound.has(root)))];
}

function sharedIds({ roots }: TreeScan): Fault[] {
  return [...groupBy(roots, ({ id }) => id)].flatMap(([id, sharers]) => {
    if (sharers.length < 2) return [];
    const problem = (): Problem => ({
      summary: `${code(id)} is the name of both a directory and a target.`,
      remedy: "Rename one of them.",
    });
    return [{ key: `id ${id}`, roots: sharers, inConfig: false, breaksOrder: true, problem }];
  });
}
