import { type LocalStackOrList, localStacks } from "../../src/discovery/local/local.ts";
import type { DiscoveryRequest } from "../../src/domain/stacks/discovery.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import { take, targetsIn, type Upstreams } from "./upstream-outputs.ts";
import { type Estate, select } from "./selection.ts";

export interface Scope extends Estate {
  selected: readonly LocalStackOrList[];
}

export function byState(stacks: readonly LocalStackOrList[]): Map<string, LocalStackOrList> {
  return new Map(stacks.map((stack) => [stack.state, stack]));
}

/** The directories with `targets_from` that are selected or are read, and those that their own lists come from. */
function familiesBehind({ all, selected }: Scope): LocalStackOrList[] {
  const stacks = byState(all);
  const reached = new Set(selected);
  for (const { links } of reached) {
    for (const upstream of links.reads.flatMap(({ state }) => stacks.get(state) ?? [])) {
      if (upstream.kind === "targets") reached.add(upstream);
    }
  }
  return [...reached].filter(({ kind }) => kind === "targets");
}

/** Selects the stacks, and finds them again with each live list, until no new one turns up. One that cannot be had is left out. */
export async function findScope(
  start: readonly LocalStackOrList[],
  { cwd, here, typed }: { cwd: string; here: string; typed: readonly string[] },
  read: Upstreams["read"],
): Promise<Checked<Scope>> {
  const lists = new Map<string, DiscoveryRequest["lists"][number]>();
  const isListed = ({ links: { targetsFrom: ref } }: LocalStackOrList): boolean =>
    ref !== null && ref.states.every((state) => lists.has(`${state} ${ref.output}`));
  for (let all = start; ;) {
    const unlisted = all.filter((stack) => stack.kind === "targets" && !isListed(stack));
    const selected = select({ all, unlisted }, typed, here);
    if (!selected.ok) return selected;
    const scope = { all, unlisted, selected: selected.value };
    const world = { stacks: byState(all), outlooks: new Map(), read };
    const before = lists.size;
    for (const ref of familiesBehind(scope).flatMap(({ links }) => links.targetsFrom ?? [])) {
      const { json } = await take(ref, world);
      const names = json === undefined ? null : targetsIn(json, ref, world);
      if (names === null) continue;
      for (const state of ref.states) lists.set(`${state} ${ref.output}`, { state, output: ref.output, names });
    }
    if (lists.size === before) return { ok: true, value: scope };
    const found = await localStacks(cwd, [...lists.values()]);
    if (!found.ok) return found;
    all = found.value.stacks;
  }
}
