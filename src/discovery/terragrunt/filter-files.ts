import { posix } from "node:path";

export const EXCLUDES_FILE = ".terragrunt-excludes";
export const FILTERS_FILE = ".terragrunt-filters";

/**
 * The directories whose filter files count for a unit, outermost first. Terragrunt reads those of the directory where
 * `run --all` starts, which may be any that holds the unit, or the stack file that generates it.
 */
export function filterDirectories(path: string, generatedBy: string | null): string[] {
  const innermost = generatedBy === null ? path : posix.dirname(generatedBy);
  const parts = innermost === "." ? [] : innermost.split("/");
  return [".", ...parts.map((_, index) => parts.slice(0, index + 1).join("/"))];
}
