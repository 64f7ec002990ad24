import { lstatSync, rmSync, symlinkSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { isWithin, type RunPaths, RUNS_ROOT } from "../run-directory/run-paths.ts";
import type { Mount } from "./mounts.ts";

/**
 * The options of `bwrap` for `mounts`, over a /tmp that lasts from one command to the next. `bwrap` follows links as
 * it makes a mount point, so none is made where a run could have left one: each name in /tmp that has mounts below it
 * gets a new tmpfs. That ends up read-only, so a write which would be lost fails the plan.
 *
 * It is called before each command, while no process of the run is alive.
 */
export function overPrivateTmp(paths: RunPaths, mounts: readonly Mount[]): string[] {
  const covered = new Set<string>();
  for (const { at, options } of mounts) {
    if (!isWithin(RUNS_ROOT, at) || at === RUNS_ROOT) continue;
    const [name = "", ...below] = relative(RUNS_ROOT, at).split("/");
    if (below.length > 0) covered.add(join(RUNS_ROOT, name));
    const point = join(paths.slashTmp, name);
    const found = lstatSync(point, { throwIfNoEntry: false });
    const isLink = below.length === 0 && options[0] === "--symlink";
    if (found !== undefined && (isLink || !found.isDirectory())) rmSync(point, { recursive: true, force: true });
  }
  // For files that the worker wrote with its own paths in them.
  const alias = join(paths.slashTmp, basename(paths.root));
  if (paths.seenRoot !== paths.root && lstatSync(alias, { throwIfNoEntry: false }) === undefined) {
    symlinkSync(paths.seenRoot, alias);
  }
  const hidden = mounts.map(({ at }) => at);
  const fresh = [...covered].filter((directory) => !hidden.includes(directory));
  return [
    ["--bind", paths.slashTmp, RUNS_ROOT],
    ...fresh.map((directory) => ["--tmpfs", directory]),
    ...mounts.map(({ options }) => options),
    ...fresh.map((directory) => ["--remount-ro", directory]),
  ].flat();
}

function mountPoints({ slashTmp }: RunPaths, mounts: readonly Mount[]): string[] {
  const names = mounts.map(({ at }) => relative(RUNS_ROOT, at).split("/")[0] ?? "");
  return [...new Set(names)].filter((name) => name !== "" && name !== "..").map((name) => join(slashTmp, name));
}

/** Before the first command: whether a bundle has files where the mounts go. */
export function hidesFiles(paths: RunPaths, mounts: readonly Mount[]): boolean {
  return mountPoints(paths, mounts).some((point) => lstatSync(point, { throwIfNoEntry: false }) !== undefined);
}

/** Takes away what `bwrap` made as mount points, which is not the plan's. */
export function removeMountPoints(paths: RunPaths, mounts: readonly Mount[]): void {
  for (const point of mountPoints(paths, mounts)) rmSync(point, { recursive: true, force: true });
}
