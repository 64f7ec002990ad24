import { posix } from "node:path";
import picomatch from "picomatch";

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

/** A pattern always matches its own text, so a directory named `env[1]` needs no escapes. */
export function glob(pattern: string): (path: string) => boolean {
  if (!/[*?[{]/.test(pattern)) return (path) => path === pattern;
  const matches = picomatch(pattern, { dot: true, noextglob: true, nonegate: true });
  return (path) => path === pattern || (path === "." ? pattern === "**" : matches(path));
}

/** A pattern covers what it matches and all that is below. The last one to cover a path decides, and `!` excludes. */
export function pathFilter(patterns: readonly string[]): (path: string) => boolean {
  const rules = patterns.map((pattern) => ({
    wanted: !pattern.startsWith("!"),
    test: glob(pattern.replace(/^!/, "")),
  }));
  if (rules.length === 0) return () => false;
  return (path) => {
    const lineage = path.split("/").map((_, index, parts) => parts.slice(0, index + 1).join("/"));
    return rules.findLast((rule) => lineage.some((ancestor) => rule.test(ancestor)))?.wanted ?? false;
  };
}
