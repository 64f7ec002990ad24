import { groupBy } from "../../domain/collections/group-by.ts";
import type { Stack } from "../../domain/stacks/stack.ts";
import { managedBlocks } from "../modules/module.ts";
import { hasState, type Root } from "../roots/root.ts";
import type { TreeScan } from "../roots/tree-scan.ts";
import { isKnown, looksAlike, nameOf, type StateName } from "../states/state-address.ts";
import type { Change } from "./change.ts";
import type { Removal } from "./removals.ts";

const MAX_SUCCESSORS = 5;
const MAX_PEERS = 10;

/** The stacks that may have one state under two addresses. The server has their states inspected to tell. */
export interface RelatedStacks {
  /** For each removed or new stack that has any, the fields of `Stack` that name its relatives. */
  relatives: Map<Root, Partial<Record<Relation, string[]>>>;
  compared: Set<Root>;
}

type Relation = keyof Pick<Stack, "successors" | "respellings" | "peers" | "lookalikes">;

/** Whether the stack is still there, at an address that may well lead to the same state. */
export function mayBeRespelled(removed: Root, merged: TreeScan): boolean {
  const now = merged.at(removed.id);
  return (
    now !== undefined && hasState(removed) && hasState(now) && looksAlike(nameOf(removed.state), nameOf(now.state))
  );
}

/** In a `targets_from` list, one entry that goes while another comes is an everyday change, and edits no backend. */
function areOtherEntries(removed: Root, added: Root, merged: TreeScan): boolean {
  const areOthers = removed.target !== null && added.target !== null && removed.target.name !== added.target.name;
  return areOthers && merged.listOf(added.path) !== undefined;
}

/** What a stack is made of: its directory's name, the contents of its own files, and what it deploys. */
async function traitsOf(root: Root, scan: TreeScan): Promise<Set<string | undefined>> {
  const { files } = await scan.inputs(root);
  const own = [...files].filter(([path, role]) => role === "own" && !path.endsWith(".terraform.lock.hcl"));
  const { content, path, settings } = root;
  return new Set([
    `/${path.split("/").at(-1)}`,
    ...own.map(([file]) => scan.tree.entries.get(file)?.hash),
    ...(content.kind === "module" ? managedBlocks(content.module) : []),
    ...(content.kind === "terragrunt" ? content.unit.deploys : []),
    ...(settings.source === null ? [] : [settings.source.sha256]),
  ]);
}

/** How many directories at the end of their paths agree. The same target's name breaks a tie. */
function closeness(first: Root, second: Root): number {
  if (first.id === second.id) return Infinity;
  const [own, other] = [first.path.split("/").toReversed(), second.path.split("/").toReversed()];
  const differing = own.findIndex((name, index) => name !== other[index]);
  return (differing === -1 ? own.length : differing) + (first.target?.name === second.target?.name ? 0.5 : 0);
}

function closest(root: Root, candidates: readonly Root[]): Root[] {
  const ranked = groupBy(candidates, (each) => String(closeness(root, each)));
  return (ranked.get(String(Math.max(...[...ranked.keys()].map(Number)))) ?? []).slice(0, MAX_SUCCESSORS);
}

export async function relatedStacks(
  { base, merged }: Change,
  removals: readonly Removal[],
  affected: Iterable<Root>,
): Promise<RelatedStacks> {
  const related: RelatedStacks = { relatives: new Map(), compared: new Set() };
  const added = [...affected].filter((root) => hasState(root) && base.match(root) === undefined);
  const removed = removals.flatMap(({ root, scan }) => (hasState(root) ? { root, scan } : []));
  if (added.length + removed.length === 0) return related;
  const names = new Map<Root, StateName>(merged.roots.filter(hasState).map((root) => [root, nameOf(root.state)]));
  const compare = (root: Root, others: readonly Root[]): void => {
    if (others.length > 0) for (const each of [root, ...others]) related.compared.add(each);
  };
  const relate = (root: Root, relation: Relation, others: readonly Root[]): void => {
    const states = others.map(({ state }) => state.id);
    if (states.length > 0) related.relatives.set(root, { ...related.relatives.get(root), [relation]: states });
  };

  const traits = new Map<Root, Set<string | undefined>>();
  for (const root of removed.length === 0 ? [] : names.keys()) traits.set(root, await traitsOf(root, merged));
  for (const { root, scan } of removed) {
    const [name, own] = [nameOf(root.state), [...(await traitsOf(root, scan))]];
    const fresh = new Set(added.filter((each) => !areOtherEntries(root, each, merged)));
    const likeness = (each: Root): number => own.filter((trait) => traits.get(each)?.has(trait)).length;
    // The stack of its name may have taken the address of another that was there before.
    const alike = [...names.keys()].filter((each) => each.id === root.id || (fresh.has(each) && likeness(each) > 0));
    relate(root, "successors", closest(root, alike));
    // Another target may be this one under a new name, with a copy of its state.
    const renamed = added.filter((each) => each.path === root.path);
    const respelled = [...names].flatMap(([each, other]) => (looksAlike(name, other) ? each : []));
    relate(root, "respellings", respelled);
    const likely = new Set([...fresh, ...alike, ...renamed, ...respelled]);
    const peers = [...names.keys()]
      .filter((each) => !likely.has(each) && each.path !== root.path)
      .map((each) => ({ each, shared: likeness(each) }))
      .filter(({ shared }) => shared > 0)
      .toSorted((a, b) => b.shared - a.shared)
      .slice(0, MAX_PEERS)
      .map(({ each }) => each);
    relate(root, "peers", peers);
    compare(root, [...likely, ...peers]);
  }

  const known = [...names].filter(([, name]) => isKnown(name));
  for (const sharers of groupBy(known, ([, name]) => JSON.stringify(name)).values()) {
    for (const [root] of sharers.length > 1 ? sharers.filter(([each]) => added.includes(each)) : []) {
      const others = sharers.flatMap(([each]) => (each.state.id === root.state.id ? [] : each));
      relate(root, "lookalikes", others);
      compare(root, others);
    }
  }
  return related;
}
