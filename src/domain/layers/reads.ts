import type { Links, OutputRef } from "../stacks/links.ts";
import type { Stack } from "../stacks/stack.ts";
import type { StackOrList, TargetList } from "../stacks/target-list.ts";

/** Whose outputs a stack reads, for a pull request and for a dry run alike. */

type Linked = Pick<StackOrList, "kind" | "links">;

/** Reading a directory whose targets are not known yet comes down to reading the list that they come from. */
export function upstreamsRead<Source extends Pick<Stack, "kind" | "links">>(
  reads: Links["reads"],
  stacks: ReadonlyMap<string, Source | TargetList<Source>>,
): { upstream: Source; outputs: string[] | null }[] {
  return reads.flatMap(({ state, outputs }) => {
    const upstream = stacks.get(state);
    if (upstream === undefined) throw new Error("Discovery names an upstream that it does not describe.");
    return upstream.kind !== "targets" ? [{ upstream, outputs }] : upstreamsRead(upstream.links.reads, stacks);
  });
}

/** The edges along which a stack waits for its upstream. */
export function orderedReads({ reads }: Links): Links["reads"] {
  return reads.filter(({ circular }) => !circular);
}

/** The lists that say which targets it has, or which targets it reads. */
export function listsRead(stack: Linked, stacks: ReadonlyMap<string, Linked>): OutputRef[] {
  const families = stack.links.reads.flatMap(({ state }) => stacks.get(state) ?? []);
  return [stack, ...families].flatMap(({ links }) => links.targetsFrom ?? []);
}
