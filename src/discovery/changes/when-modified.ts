import { pathFilter } from "../../config/repository/patterns.ts";
import { modifiedFilter } from "../../config/repository/when-modified.ts";
import { isConfigFile } from "../inputs/input-set.ts";
import type { Change } from "./reason.ts";
import type { Root } from "../roots/root.ts";
import type { Layout } from "../git/tree.ts";

/** The files that a stack's `when_modified` matches. */
export function listedFiles({ path, keys }: Root, layout: Layout): string[] {
  const { matches, starts } = modifiedFilter(path, keys.when_modified ?? []);
  const seen = new Set(starts);
  for (const each of seen) for (const child of layout.children(each)) seen.add(child);
  return [...seen].filter((file) => layout.tree.entries.has(file) && !isConfigFile(file) && matches(file));
}

/** Whether a stack that was there before is affected only through files that its `when_modified` leaves out. */
export function isUnlisted(root: Root, { base, paths }: Change): boolean {
  const patterns = root.keys.when_modified;
  if (!patterns || base.match(root)?.id !== root.id) return false;
  const [{ matches }, watched] = [modifiedFilter(root.path, patterns), pathFilter(root.watch)];
  return !paths.some((path) => isConfigFile(path) || matches(path) || watched(path));
}
