import type { Stack } from "../../domain/stacks/stack.ts";
import { TargetList } from "../../domain/stacks/target-list.ts";
import { needsOf } from "../inputs/needs.ts";
import type { Root } from "../roots/root.ts";
import { addressOf } from "../states/state-address.ts";
import type { Linker, Node } from "./links.ts";

const ListFields = TargetList.omit({ lister: true });

/** A root as it is when nothing affects it. Pass the finished stack through `stackOrList`. */
export async function stackOf(node: Node, linker: Linker): Promise<Omit<Stack, "code" | "rules">> {
  const { id, path, kind, unit, target, state, settings } = node.root;
  const { scan } = node.graph;
  const inputs = await scan.inputs(node.root);
  return {
    id,
    path,
    kind: unit === null ? "module" : "terragrunt",
    generatedBy: unit?.generatedBy ?? null,
    target,
    state: state.id,
    // The `lister` of a list is stored as a stack, and so needs an address.
    address: kind === "targets" ? "targets:" : addressOf(state),
    digest: inputs.digest,
    reason: "another stack reads its outputs",
    direct: false,
    removed: false,
    settings,
    links: linker(node),
    ...needsOf(scan.tree, inputs),
  };
}

/** For a root with `targets_from`, keeps only what a list has. */
export function stackOrList<S extends Omit<Stack, "code">>({ kind }: Root, stack: S): S | TargetList<S> {
  if (kind !== "targets") return stack;
  const list = ListFields.parse({ ...stack, kind });
  return list.links.listsWorkspaces ? { ...list, lister: stack } : list;
}
