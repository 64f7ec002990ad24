import { groupBy } from "../../domain/collections/group-by.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import type { Graph } from "./graph.ts";
import type { Root } from "../roots/root.ts";
import { settingFaults } from "../settings/setting-faults.ts";
import { sharedStates } from "../states/shared-states.ts";
import type { TreeScan } from "../roots/tree-scan.ts";

/** Something wrong with how a tree's stacks are set up, as against what is in their files. */
export interface Fault {
  /** The same for the same fault in another tree. */
  key: string;
  roots: readonly Root[];
  /** Whether planlock.yml alone is at fault, and so blocks every change as an invalid file does. */
  inConfig: boolean;
  /** Whether the stacks could not even wait their turn together. */
  breaksOrder: boolean;
  /** Whether the stack would be given wrong outputs, whatever brings it into a change. */
  breaksReads?: boolean;
  /** A suggestion takes time, and few faults are shown. */
  problem: () => Problem;
}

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

export function worded(faults: readonly Fault[]): (() => Problem)[] {
  return faults.map(({ problem }) => problem);
}
