import { lstatSync } from "node:fs";
import { dirname, join, normalize, relative } from "node:path";
import type { Checked } from "../../src/core/problem.ts";
import type { NamedPaths } from "./named-paths.ts";
import { asSeen, type RunPaths } from "./run-paths.ts";
import { resolveInside } from "./untrusted.ts";

/** Whatever wrote these for the plan writes them again for the apply, from the apply's own credentials. */
const SETTINGS = /^\.(aws|azure|config|docker|gnupg|kube|local|ssh|terraform\.d)\//;

const HIDDEN = {
  summary:
    "The plan wrote a file that it names into a hidden directory of `HOME`. Such a directory may hold a program's " +
    "settings, so it never reaches the apply.",
  remedy:
    "Write the file under `path.module`, `TMPDIR` or `~/.cache`, or in a directory of `HOME` with no leading dot.",
};

/**
 * Programs take their settings and credentials from the hidden names in `HOME`, so a bundle leaves those out. This
 * gives the exception, by paths from the run directory: what the plan names in `~/.cache`.
 */
export function namedInHome(paths: RunPaths, named: NamedPaths): Checked<string[]> {
  const home = asSeen(paths, paths.home);
  if (![home, "~", "HOME", "HOME}"].some((spelling) => named.mentions(`${spelling}/.`))) return { ok: true, value: [] };
  const written = [...named.anywhere()]
    .map((path) => relative(home, normalize(path)))
    .filter((path) => /^\.(?!\.\/)[^/]+\//.test(path) && !SETTINGS.test(path))
    .filter((path) => {
      const parent = join(paths.home, dirname(path));
      const real = resolveInside(paths.home, parent, "directory");
      return real?.endsWith(parent) && lstatSync(join(paths.home, path), { throwIfNoEntry: false }) !== undefined;
    });
  if (written.some((path) => !path.startsWith(".cache/"))) return { ok: false, problems: [HIDDEN] };
  return { ok: true, value: written.map((path) => relative(paths.root, join(paths.home, path))) };
}
