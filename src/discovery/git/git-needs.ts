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

/** The list is stored with every record of the stack, so a long list of files is replaced by their directories. */
export function shortenNeeds(paths: Iterable<string>): string[] {
  let needs = [...new Set(paths)];
  while (needs.length > MAX_NEEDS) needs = [...new Set(needs.map((path) => `${posix.dirname(path)}/`))];
  return needs.toSorted();
}
