import { existsSync, realpathSync } from "node:fs";
import { isAbsolute, join, relative, resolve } from "node:path";
import { isWithin, onDisk, type RunPaths } from "../../run-directory/run-paths.ts";
import type { Diagnostic } from "./diagnostics.ts";

/**
 * The error, with its file as seen from the stack's directory. One in a downloaded module has no place, nor
 * has one in a copy whose original is nowhere.
 */
export function withStackLocation(
  error: Diagnostic,
  { paths, stackPath }: { paths: RunPaths; stackPath: string },
  dataDirectory: string,
  origins: readonly string[] | undefined,
): Diagnostic {
  const { range } = error;
  if (!range) return error;
  const filename = onDisk(paths, range.filename);
  if (isWithin(dataDirectory, resolve(paths.tree, stackPath, filename))) return { ...error, range: null };
  if (origins === undefined && !isAbsolute(filename)) return error;
  const file = origins?.map((origin) => resolve(origin, filename)).find((original) => existsSync(original));
  const found = origins === undefined ? filename : file;
  if (found === undefined) return { ...error, range: null };
  const tree = isWithin(paths.tree, found) ? paths.tree : realpathSync(paths.tree);
  return { ...error, range: { ...range, filename: relative(join(tree, stackPath), found) } };
}
