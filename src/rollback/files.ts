import { isConfigFile } from "../discovery/inputs/input-set.ts";
import type { Root } from "../discovery/roots/root.ts";
import type { TreeScan } from "../discovery/roots/tree-scan.ts";

/**
 * The files that these stacks read in one tree. Left out are those that count only because a path could not be
 * resolved, and the variable files of sibling targets, which merely share the directory.
 */
export async function filesOf(scan: TreeScan, roots: readonly Root[]): Promise<Set<string>> {
  const files = new Set<string>();
  for (const root of roots) {
    const { files: read, widened } = await scan.inputs(root);
    const theirs = new Set(scan.within(root.path).flatMap(({ settings }) => settings.varFiles));
    for (const path of root.settings.varFiles) theirs.delete(path);
    for (const path of read.keys()) if (!widened.has(path) && !theirs.has(path) && !isConfigFile(path)) files.add(path);
  }
  return files;
}

/** Of `paths`, those that no stack reads any more. A module that has lost its last caller is no stack. */
export async function unread(paths: readonly string[], before: TreeScan, after: TreeScan): Promise<string[]> {
  if (paths.length === 0) return [];
  const remaining = after.roots.filter(({ id }) => before.at(id) !== undefined);
  const read = await filesOf(after, remaining);
  return paths.filter((path) => !read.has(path));
}
