import type { InventoryItem } from "../../domain/drift/inventory.ts";
import { packageName } from "../../domain/text/package-name.ts";

/** The commit or package that a stack was last applied from, and how the default branch stands to it. */
export function appliedVersion({ applied, current, onDefaultBranch }: InventoryItem): string {
  const remark =
    onDefaultBranch === false ? " (not on the default branch)" : current === false ? " (default branch differs)" : "";
  if (applied === null) return `no record${remark}`;
  const { source, code: pinned, removed } = applied;
  return (removed ? "destroyed" : source ? packageName(source) : (pinned.head ?? pinned.base).slice(0, 7)) + remark;
}
