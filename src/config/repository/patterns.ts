import { posix } from "node:path";
import { globAndBelow } from "../../domain/glob/glob.ts";

export { glob } from "../../domain/glob/glob.ts";

/** From the repository root, with no slash at either end; the root itself is ".". */
export function tidyPath(path: string): string {
  return posix.normalize(path.replaceAll("\\", "/").replace(/^\/+/, "")).replace(/\/+$/, "");
}

export function tidyPattern(pattern: string): string {
  return pattern.startsWith("!") ? `!${tidyPath(pattern.slice(1))}` : tidyPath(pattern);
}

export function leavesRoot(path: string): boolean {
  return path === ".." || path.startsWith("../");
}

export function isBelow(path: string, directory: string): boolean {
  return directory === "." || path === directory || path.startsWith(`${directory}/`);
}

/** A pattern covers what it matches and all that is below. The last one to cover a path decides, and `!` excludes. */
export function pathFilter(patterns: readonly string[]): (path: string) => boolean {
  const rules = patterns.map((pattern) => ({
    wanted: !pattern.startsWith("!"),
    covers: globAndBelow(pattern.replace(/^!/, "")),
  }));
  return (path) => rules.findLast(({ covers }) => covers(path))?.wanted ?? false;
}
