import { z } from "zod";
import { Rules, Settings, Stack } from "./stack.ts";

/**
 * A directory with `targets_from`, as a whole. It has a place in the graph, so that the output which names its targets
 * is read in time. Each target is then a `Stack`. The list itself is never planned, held or applied.
 *
 * `state` is only its key in the graph and in the records. `digest` covers the inputs of any target that it could give.
 */
export const TargetList = Stack.pick({
  id: true,
  path: true,
  state: true,
  digest: true,
  reason: true,
  direct: true,
  removed: true,
  links: true,
}).extend({
  kind: z.literal("targets"),
  /** As planlock.yml has it, with `{target}` not filled in. */
  settings: Settings.pick({ workspace: true }),
  rules: Rules.pick({ approvals: true, applyBranches: true, pools: true, knownAs: true, drift: true, onRequest: true }),
  /** For `targets_from: workspaces`: the directory with no target, which a worker opens to list the workspaces. */
  lister: Stack.optional(),
});
export type TargetList<Lister = Stack> = Omit<z.infer<typeof TargetList>, "lister"> & { lister?: Lister | undefined };

/** A node of the graph that discovery finds. */
export const StackOrList = z.discriminatedUnion("kind", [Stack, TargetList]);
export type StackOrList = Stack | TargetList;

export function isStack<Node extends Pick<StackOrList, "kind">>(
  node: Node,
): node is Exclude<Node, { kind: "targets" }> {
  return node.kind !== "targets";
}

/** The stack that is run to read a node's outputs. A list has none of its own, unless it lists workspaces. */
export function sourceOf<Source extends Pick<Stack, "kind"> = Stack>(node: Source | TargetList<Source>): Source[] {
  return node.kind !== "targets" ? [node] : node.lister === undefined ? [] : [node.lister];
}

export function isTargetOf(list: TargetList, stackId: string): boolean {
  return stackId.startsWith(`${list.path}@`);
}
