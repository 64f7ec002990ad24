import { isMarkdown } from "../../domain/stacks/footprint.ts";
import { isConfigFile } from "../inputs/input-set.ts";
import type { TreeScan } from "../roots/tree-scan.ts";
import type { Change } from "./change.ts";

/** Adds the states that are known to read each of `paths`. A file that only may be an input is known to none. */
async function noteReaders(scan: TreeScan, paths: ReadonlySet<string>, readers: Map<string, string[]>): Promise<void> {
  if (paths.size === 0) return;
  for (const root of scan.roots) {
    const { files, widened } = await scan.inputs(root);
    for (const [path, role] of files) {
      if (!paths.has(path) || role === "candidate" || widened.has(path)) continue;
      if (readers.get(path)?.push(root.state.id) === undefined) readers.set(path, [root.state.id]);
    }
  }
}

/**
 * Those of `states` for which every pushed file is Markdown or a known input of other stacks. A file that nothing is
 * known to read may be read by any, through a provider or a script. A push of no file is a request to plan again.
 */
export async function untouchedBy(
  pushed: readonly string[],
  states: readonly string[],
  { base, merged }: Change,
): Promise<string[]> {
  if (pushed.length === 0 || pushed.some(isConfigFile)) return [];
  const readers = new Map<string, string[]>();
  await noteReaders(merged, new Set(pushed), readers);
  await noteReaders(base, new Set(pushed.filter((path) => !merged.tree.entries.has(path))), readers);
  if (!pushed.every((path) => isMarkdown(path) || readers.has(path))) return [];
  const touched = new Set([...readers.values()].flat());
  return states.filter((state) => !touched.has(state));
}
