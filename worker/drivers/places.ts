import { existsSync, realpathSync } from "node:fs";
import { isAbsolute, join, relative, resolve } from "node:path";
import { isWithin, onDisk, type RunPaths } from "../workspace/run-paths.ts";
import type { Diagnostic } from "./diagnostics.ts";

/** The error, with its file as seen from the stack's directory. A copy whose original is nowhere has no place. */
export function placed(
  error: Diagnostic,
  { paths, stackPath }: { paths: RunPaths; stackPath: string },
  origins: readonly string[] | undefined,
): Diagnostic {
  const { range } = error;
  if (!range || (origins === undefined && !isAbsolute(range.filename))) return error;
  const filename = onDisk(paths, range.filename);
  const file = origins?.map((origin) => resolve(origin, filename)).find((original) => existsSync(original));
  const found = origins === undefined ? filename : file;
  if (found === undefined) return { ...error, range: null };
  const tree = isWithin(paths.tree, found) ? paths.tree : realpathSync(paths.tree);
  return { ...error, range: { ...range, filename: relative(join(tree, stackPath), found) } };
}
