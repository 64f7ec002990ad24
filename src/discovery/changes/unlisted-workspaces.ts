import type { Problem } from "../../domain/text/problem.ts";
import { some } from "../../domain/text/text.ts";
import type { Root } from "../roots/root.ts";
import type { Change } from "./change.ts";

/**
 * Whether a state that the merged tree lacks has only left a list of workspaces, or may yet turn up in one. Planlock
 * does not destroy such a state: a backend lists what exists, not what is wanted, so only deleting the directory
 * destroys anything.
 */
export function leftItsList(root: Root, { base, merged }: Pick<Change, "base" | "merged">): boolean {
  if (root.kind === "targets") return false;
  const lists = merged.roots.filter(({ kind, wiring }) => kind === "targets" && wiring.workspaces !== null);
  if (lists.some(({ state }) => state.backend === root.state.backend)) return true;
  if (root.wiring.workspaces === null || merged.at(root.id) !== undefined) return false;
  return (
    merged.within(root.path).length > 0 ||
    merged.effectiveConfig.keysOfDirectory(root.path).targets?.length === 0 ||
    lists.some((list) => merged.pending.has(list.path) && base.match(list) === undefined)
  );
}

export function unlistedNotes(change: Change): Problem[] {
  const { base, merged } = change;
  const gone = base.roots.filter((root) => merged.match(root) === undefined && !merged.pending.has(root.path));
  const left = gone.filter((root) => leftItsList(root, change)).map(({ id }) => id);
  if (left.length === 0) return [];
  const summary = `${some(left)} will no longer be planned, and nothing there is destroyed.`;
  const remedy = "To destroy a workspace, write it under `targets`, and take it out in a later pull request.";
  return [{ summary, remedy }];
}
