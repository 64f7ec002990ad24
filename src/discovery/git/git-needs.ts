import { posix } from "node:path";

/*
 * A stack's `needs` name the submodules and LFS files that it may read. One that ends in a slash stands for all that
 * is in a directory. Without `needs`, it may read any.
 */

const MAX_NEEDS = 100;
export const NEEDS_ALL = "./";

export function isNeeded(needs: readonly string[] | undefined, path: string): boolean {
  const covers = (need: string): boolean =>
    need === path || need === NEEDS_ALL || (need.endsWith("/") && path.startsWith(need));
  return needs?.some(covers) ?? true;
}

/** Every record of the stack holds the list, so a long one gives way to directories. */
export function shortenNeeds(paths: Iterable<string>): string[] {
  let needs = [...new Set(paths)];
  while (needs.length > MAX_NEEDS) needs = [...new Set(needs.map((path) => `${posix.dirname(path)}/`))];
  return needs.toSorted();
}
