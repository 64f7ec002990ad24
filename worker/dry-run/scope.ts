import { type LocalStackOrList, localStacks } from "../../src/discovery/local/local.ts";
import { takeOutput } from "../../src/domain/layers/output-rules.ts";
import type { StateOutputs } from "../../src/domain/layers/outputs.ts";
import type { DiscoveryRequest } from "../../src/domain/stacks/discovery.ts";
import type { OutputRef } from "../../src/domain/stacks/links.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import type { Laptop } from "./laptop.ts";
import { type Candidates, select } from "./selection.ts";
import { sourceFor } from "./upstreams.ts";

export interface Scope extends Candidates {
  selected: readonly LocalStackOrList[];
}

export function byState(stacks: readonly LocalStackOrList[]): Map<string, LocalStackOrList> {
  return new Map(stacks.map((stack) => [stack.state, stack]));
}

/** The directories with `targets_from` that are selected or are read, and those that their own lists come from. */
function listsNeeded({ all, selected }: Scope): LocalStackOrList[] {
  const stacks = byState(all);
  const reached = new Set(selected);
  for (const { links } of reached) {
    for (const upstream of links.reads.flatMap(({ state }) => stacks.get(state) ?? [])) {
      if (upstream.kind === "targets") reached.add(upstream);
    }
  }
  return [...reached].filter(({ kind }) => kind === "targets");
}

/** Null when the list cannot be had. `checkUpstreams` later says why. */
async function liveTargets(
  ref: OutputRef,
  stacks: ReadonlyMap<string, LocalStackOrList>,
  laptop: Laptop,
): Promise<string[] | null> {
  const all: StateOutputs[] = [];
  for (const state of ref.states) {
    const source = sourceFor(ref, stacks.get(state));
    const outputs = source && (await laptop.read(source));
    if (outputs === undefined) return null;
    all.push(outputs);
  }
  const taken = takeOutput(ref, all);
  return "code" in taken ? null : taken.names;
}

/** Selects the stacks, and finds them again with each live list of targets, until no new list turns up. */
export async function findScope(
  start: readonly LocalStackOrList[],
  { cwd, here, typed }: { cwd: string; here: string; typed: readonly string[] },
  laptop: Laptop,
): Promise<Checked<Scope>> {
  const lists = new Map<string, DiscoveryRequest["lists"][number]>();
  const isListed = ({ links: { targetsFrom: ref } }: LocalStackOrList): boolean =>
    ref !== null && ref.states.every((state) => lists.has(`${state} ${ref.output}`));
  for (let all = start; ;) {
    const unlisted = all.filter((stack) => stack.kind === "targets" && !isListed(stack));
    const selected = select({ all, unlisted }, typed, here);
    if (!selected.ok) return selected;
    const scope = { all, unlisted, selected: selected.value };
    const stacks = byState(all);
    const before = lists.size;
    for (const ref of listsNeeded(scope).flatMap(({ links }) => links.targetsFrom ?? [])) {
      const names = await liveTargets(ref, stacks, laptop);
      if (names === null) continue;
      for (const state of ref.states) lists.set(`${state} ${ref.output}`, { state, output: ref.output, names });
    }
    if (lists.size === before) return { ok: true, value: scope };
    const found = await localStacks(cwd, [...lists.values()]);
    if (!found.ok) return found;
    all = found.value.stacks;
  }
}
