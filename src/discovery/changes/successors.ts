import { groupBy } from "../../domain/collections/group-by.ts";
import { managedBlocks } from "../modules/module.ts";
import type { Change } from "./change.ts";
import type { Removal } from "./removals.ts";
import { hasState, type Root } from "../roots/root.ts";
import { isKnown, looksAlike, nameOf } from "../states/state-address.ts";
import type { TreeScan } from "../roots/tree-scan.ts";

const MAX_SUCCESSORS = 5;
const MAX_PEERS = 10;

/** The stacks that may have one state under two addresses. The server has their states inspected to tell. */
export interface RelatedStacks {
  /** By removed stack: the new ones that seem to take its place. */
  successors: Map<Root, Root[]>;
  /** By removed stack: the remaining ones whose addresses may be other spellings of its own. */
  respellings: Map<Root, Root[]>;
  /** By removed stack: the remaining ones that are most like it, and so may have a copy of its state. */
  peers: Map<Root, Root[]>;
  /** By new stack: the others whose states have the same name, on a server that is named otherwise. */
  lookalikes: Map<Root, Root[]>;
  compared: Set<Root>;
}

/** Whether the stack is still there, at an address that may well lead to the same state. */
export function mayBeRespelled(removed: Root, merged: TreeScan): boolean {
  const now = merged.at(removed.id);
  return now !== undefined && [removed, now].every(hasState) && looksAlike(nameOf(removed.state), nameOf(now.state));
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
  const related: RelatedStacks = {
    successors: new Map(),
    respellings: new Map(),
    peers: new Map(),
    lookalikes: new Map(),
    compared: new Set(),
  };
  const added = [...affected].filter((root) => hasState(root) && base.match(root) === undefined);
  const removed = removals.filter(({ root }) => hasState(root));
  if (added.length + removed.length === 0) return related;
  const names = new Map(merged.roots.filter(hasState).map((root) => [root, nameOf(root.state)]));
  const compare = (root: Root, others: readonly Root[]): void => {
    if (others.length > 0) for (const each of [root, ...others]) related.compared.add(each);
  };

  const traits = new Map<Root, Set<string | undefined>>();
  for (const root of removed.length === 0 ? [] : names.keys()) traits.set(root, await traitsOf(root, merged));
  for (const { root, scan } of removed) {
    const [name, own] = [nameOf(root.state), [...(await traitsOf(root, scan))]];
    const fresh = new Set(added.filter((each) => !areOtherEntries(root, each, merged)));
    const likeness = (each: Root): number => own.filter((trait) => traits.get(each)?.has(trait)).length;
    // The stack of its name may have taken the address of another that was there before.
    const alike = [...names.keys()].filter((each) => each.id === root.id || (fresh.has(each) && likeness(each) > 0));
    if (alike.length > 0) related.successors.set(root, closest(root, alike));
    // Another target may be this one under a new name, with a copy of its state.
    const renamed = added.filter((each) => each.path === root.path);
    const respelled = [...names].flatMap(([each, other]) => (looksAlike(name, other) ? each : []));
    if (respelled.length > 0) related.respellings.set(root, respelled);
    const likely = new Set([...fresh, ...alike, ...renamed, ...respelled]);
    const peers = [...names.keys()]
      .filter((each) => !likely.has(each) && each.path !== root.path)
      .map((each) => ({ each, shared: likeness(each) }))
      .filter(({ shared }) => shared > 0)
      .toSorted((a, b) => b.shared - a.shared)
      .slice(0, MAX_PEERS)
      .map(({ each }) => each);
    if (peers.length > 0) related.peers.set(root, peers);
    compare(root, [...likely, ...peers]);
  }

  const known = [...names].filter(([, name]) => isKnown(name));
  for (const sharers of groupBy(known, ([, name]) => JSON.stringify(name)).values()) {
    for (const [root] of sharers.length > 1 ? sharers.filter(([each]) => added.includes(each)) : []) {
      const others = sharers.flatMap(([each]) => (each.state.id === root.state.id ? [] : each));
      if (others.length > 0) related.lookalikes.set(root, others);
      compare(root, others);
    }
  }
  return related;
}
