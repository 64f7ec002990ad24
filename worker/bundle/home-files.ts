import { lstatSync } from "node:fs";
import { dirname, join, normalize, relative } from "node:path";
import type { Checked } from "../../src/domain/text/problem.ts";
import type { NamedPaths } from "../run-directory/named-paths.ts";
import { asSeen, type RunPaths } from "../run-directory/run-paths.ts";
import { resolveInside } from "../run-directory/untrusted.ts";
import { isLeftOut } from "./snapshot.ts";

const NEVER_CARRIED = {
  summary:
    "A data source names a file in `HOME` that lies among the plugins or settings of the binary, Terragrunt or git, " +
    "and so never reaches the apply.",
  remedy: "Write the file under `path.module` or `TMPDIR`, then comment `/plan`.",
};

/**
 * Programs keep their logins under the hidden names in `HOME`, and an apply must not act as its plan did. So of those
 * a bundle carries only what the plan names, which this gives by paths from the run directory.
 */
export function namedInHome(paths: RunPaths, named: NamedPaths): Checked<string[]> {
  const home = asSeen(paths, paths.home);
  if (![home, "~", "HOME", "HOME}"].some((spelling) => named.mentions(`${spelling}/.`))) return { ok: true, value: [] };
  function isThere(path: string): boolean {
    const parent = dirname(path);
    const isDirect = resolveInside(paths.home, parent, "directory")?.endsWith(parent) ?? false;
    return isDirect && lstatSync(path, { throwIfNoEntry: false }) !== undefined;
  }
  const hiddenAmong = (mentioned: Iterable<string>): string[] =>
    [...mentioned]
      .map((path) => relative(home, normalize(path)))
      .filter((path) => /^\.(?!\.(\/|$))/.test(path) && isThere(join(paths.home, path)))
      .map((path) => relative(paths.root, join(paths.home, path)));
  const isDropped = (path: string): boolean => isLeftOut(path, "file", relative(paths.root, paths.tree));
  const written = hiddenAmong(named.anywhere());
  const isLost = written.some(isDropped) && hiddenAmong(named.byDataSources()).some(isDropped);
  return isLost ? { ok: false, problems: [NEVER_CARRIED] } : { ok: true, value: written };
}
