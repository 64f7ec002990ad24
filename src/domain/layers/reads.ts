import type { Links, OutputRef } from "../stacks/links.ts";
import { isStack, type StackOrList } from "../stacks/target-list.ts";

/** Whose outputs a stack reads, for a pull request and for a dry run alike. */

type Linked = Pick<StackOrList, "kind" | "links">;

/** Reading a directory whose targets are not known yet comes down to reading the list that they come from. */
export function upstreamsRead<Upstream extends Linked>(
  reads: Links["reads"],
  stacks: ReadonlyMap<string, Upstream>,
): { upstream: Exclude<Upstream, { kind: "targets" }>; outputs: string[] | null }[] {
  return reads.flatMap(({ state, outputs }) => {
    const upstream = stacks.get(state);
    if (upstream === undefined) throw new Error("Discovery names an upstream that it does not describe.");
    return isStack(upstream) ? [{ upstream, outputs }] : upstreamsRead(upstream.links.reads, stacks);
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
