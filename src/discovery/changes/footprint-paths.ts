import { posix } from "node:path";
import { leavesRoot } from "../../config/repository/patterns.ts";
import { type Footprint, ownedBy } from "../../domain/stacks/footprint.ts";
import { ancestorsOf } from "../inputs/disk.ts";
import type { Inputs } from "../inputs/inputs.ts";
import { isTerragrunt } from "../modules/codebase.ts";
import { directoryPinnedBy } from "../settings/version-files.ts";
import { EXCLUDES_FILE, FILTERS_FILE } from "../terragrunt/filter-files.ts";
import type { Change } from "./change.ts";

/** These decide what git makes of other files, in a merge or a checkout. */
export function isGitSetting(path: string): boolean {
  return /(^|\/)\.(gitattributes|gitmodules|lfsconfig)$/.test(path);
}

/** The changed files, and the directories that have changed as a whole. */
export function changedPlaces({ base, merged, paths }: Change): string[] {
  const [before, after] = [base.codebase, merged.codebase];
  const places = new Set(paths);
  for (const path of paths) {
    const directory = posix.dirname(path);
    const pinned = directoryPinnedBy(path);
    if (pinned !== undefined) places.add(pinned);
    if (base.tree.entries.has(path) && merged.tree.entries.has(path)) continue;
    // Each of these counts for the stacks beside and below it by being there.
    const isFoundByName = isTerragrunt(path) || [EXCLUDES_FILE, FILTERS_FILE].includes(posix.basename(path));
    if (isFoundByName || before.standsAlone(directory) !== after.standsAlone(directory)) places.add(directory);
    // Git takes a directory that has gone for renamed, and then refuses a file that the other side adds to it.
    for (const above of ancestorsOf(path)) if (!after.layout.isDirectory(above)) places.add(above);
  }
  return [...places];
}

/** Where the stacks' inputs are, or could turn up. */
export function placesRead(all: readonly Inputs[]): Pick<Footprint, "reads" | "owns" | "nested"> {
  const reads = new Set<string>();
  const owns = new Set(all.flatMap(({ sought }) => [...sought.owned]));
  const nested = new Set(all.flatMap(({ sought }) => [...sought.nested].filter((directory) => !owns.has(directory))));
  const ownership = { owns: [...owns], nested: [...nested] };
  const isOwned = ownedBy(ownership);
  for (const { files, sought } of all) {
    for (const path of files.keys()) if (!isOwned(path)) reads.add(path);
    for (const written of [...sought.paths, ...sought.lazily.flatMap((list) => list())]) {
      const path = posix.normalize(written).replace(/\/$/, "");
      if (leavesRoot(path) || posix.isAbsolute(written)) continue;
      // Most texts that might name a file would name one in the stack's own directory.
      const isCovered = isOwned(path) && !sought.paths.has(written) && !nested.has(path);
      if (!isCovered) reads.add(path);
    }
  }
  return { reads: [...reads].filter((path) => !ancestorsOf(path).some((above) => reads.has(above))), ...ownership };
}
