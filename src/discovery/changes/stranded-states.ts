import { posix } from "node:path";
import type { Discovery } from "../../domain/stacks/discovery.ts";
import { isExact } from "../hcl/values.ts";
import { fingerprint } from "../inputs/fingerprint.ts";
import { dialectOf, managedBlocks } from "../modules/module.ts";
import { hasState, type Root } from "../roots/root.ts";
import type { TreeScan } from "../roots/tree-scan.ts";
import { addressOf } from "../states/state-address.ts";
import type { Change } from "./change.ts";

/* Signs that a change keeps a stack's code, and points it away from its state. */

/** Whether a removed stack has only lost its backend or its place among the stacks, and its directory keeps its code. */
export async function codeRemains({ path, unit, target, settings }: Root, merged: TreeScan): Promise<boolean> {
  const now = merged.within(path);
  const isEmptiedList = target !== null && merged.effectiveConfig.keysOfDirectory(path).targets?.length === 0;
  if (isEmptiedList || now.some(({ kind, state }) => kind === "targets" || state.durable)) return false;
  if (unit !== null && (now.length > 0 || merged.tree.entries.has(posix.join(path, "terragrunt.hcl")))) return true;
  return managedBlocks(await merged.codebase.module(path, dialectOf(settings.binary))).length > 0;
}

/** An id under which to inspect a stack as the base has it, if the change could have moved its state unseen. */
export function baseStateOf(root: Root, base: TreeScan): string | undefined {
  const isHidden = hasState(root) && !root.state.location.every(isExact) && base.match(root)?.state.certain === true;
  return isHidden ? fingerprint("base state", root.state.id).slice(0, 16) : undefined;
}

/** The other stack that now has the state that this one has in the base, as when two swap their addresses. */
export function takerOf(root: Root, { base, merged }: Change): string | undefined {
  const before = base.at(root.id);
  if (before === undefined || ![before, root].every(hasState) || base.match(root) === before) return undefined;
  const taker = merged.match(before);
  return taker === root ? undefined : taker?.id;
}

/** `later` has the stacks under the change's own planlock.yml, which counts only after the merge. */
export function reroutedBy(later: TreeScan, { base, merged }: Change): NonNullable<Discovery["rerouted"]> {
  return merged.roots
    .filter(hasState)
    .filter((root) => root.state.certain && base.match(root) !== undefined)
    .filter((root) => later.at(root.id) !== undefined && later.match(root) === undefined)
    .map(({ id, state }) => ({ stackId: id, state: state.id, address: addressOf(state) }));
}
