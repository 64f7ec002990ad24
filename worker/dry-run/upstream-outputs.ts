import type { LocalStack, LocalStackOrList } from "../../src/discovery/local/local.ts";
import type { OutputEffects } from "../drivers/state/outputs.ts";
import { namesIn } from "../drivers/state/workspace-list.ts";
import { type Blocker, fromProblems, toMessage } from "../../src/domain/blockers/blocker.ts";
import type { OutputRef } from "../../src/domain/stacks/links.ts";
import type { StateOutputs } from "../../src/domain/layers/outputs.ts";
import { readsAny } from "../../src/domain/layers/outputs-run.ts";
import { listsRead, upstreamsRead } from "../../src/domain/layers/reads.ts";
import { faultAhead, takeOutput } from "../../src/domain/layers/output-rules.ts";

/** The rules are those of a pull request. But a dry run has no stored readings: it looks when it needs a value. */

/** What became of a stack of this dry run. One that is `unsettled` was deferred, or has no plan to tell by. */
export interface Outlook {
  outputs: OutputEffects | undefined;
  unsettled: boolean;
}

export interface Upstreams {
  stacks: ReadonlyMap<string, LocalStackOrList>;
  /** By state, for the stacks that are selected and have had their turn. */
  outlooks: ReadonlyMap<string, Outlook>;
  /** The live outputs. Undefined when they cannot be read. */
  read: (stack: LocalStack) => Promise<OutputEffects | undefined>;
}

export interface Feed {
  blockers: Blocker[];
  /** The ids of the upstreams that defer it. */
  awaited: string[];
  /** The JSON of each variable in `inputs`. Null when one has no value, even for a preview. */
  given: Record<string, string> | null;
}

function defers(outlook: Outlook | undefined, names: readonly string[] | null): boolean {
  if (outlook === undefined) return false;
  return outlook.unsettled || readsAny(names, outlook.outputs?.changed ?? []);
}

/** A value's own JSON serves as its hash: nothing here leaves the process. */
function asState({ values, sensitive }: OutputEffects): StateOutputs {
  return Object.fromEntries(
    Object.entries(values).map(([name, hash]) => [name, { hash, sensitive: sensitive.includes(name), names: null }]),
  );
}

export interface Taken {
  json?: string;
  blocker?: Blocker;
  /** The upstreams that are not planned here, and have never been applied. */
  empty?: string[];
}

/** From the upstream's plan where that knows the value, and otherwise from its state. */
export async function take(ref: OutputRef, world: Upstreams): Promise<Taken> {
  const { output } = ref;
  const all: StateOutputs[] = [];
  const empty: string[] = [];
  let settled = true;
  for (const state of ref.states) {
    const node = world.stacks.get(state);
    if (node?.kind === "targets" && node.links.targetsFrom?.output !== output) return {};
    const upstream = node?.kind === "targets" ? node.lister : node;
    if (upstream === undefined) return {};
    const outlook = world.outlooks.get(state);
    const planned = outlook?.outputs;
    const blocker = planned === undefined || outlook?.unsettled ? undefined : faultAhead(ref, planned);
    if (blocker !== undefined) return { blocker };
    if (defers(outlook, [output])) settled = false;
    // What it has now says nothing of an upstream that could not be planned.
    if (outlook !== undefined && planned === undefined) return {};
    const known = planned !== undefined && Object.hasOwn(planned.values, output) ? planned : await world.read(upstream);
    if (known === undefined)
      return outlook === undefined ? { blocker: { code: "upstream-unreadable", upstream: upstream.id } } : {};
    if (outlook === undefined && known.present.length === 0) empty.push(upstream.id);
    all.push(asState(known));
  }
  if (empty.length > 0) return { empty };
  const taken = takeOutput(ref, all);
  if (!("code" in taken)) return { json: taken.hash };
  return settled ? { blocker: taken } : {};
}

/** Null when the value of a `targets_from` is no list of names. */
export function targetsIn(json: string, { states, output }: OutputRef, { stacks }: Upstreams): string[] | null {
  const upstream = stacks.get(states[0] ?? "");
  return upstream === undefined ? null : namesIn(upstream.links, output, json);
}

/** How the outputs that a stack reads stand. Only those that Planlock itself passes on are ever read. */
export async function upstreamStatusOf(stack: LocalStackOrList, world: Upstreams): Promise<Feed> {
  const awaited = upstreamsRead(stack.links.reads, world.stacks)
    .filter(({ upstream, outputs }) => defers(world.outlooks.get(upstream.state), outputs))
    .map(({ upstream }) => upstream.id);
  const blockers = fromProblems("not-plannable", stack.links.blocked ? [stack.links.blocked] : []);
  const given = new Map<string, string | undefined>();
  for (const ref of listsRead(stack, world.stacks)) {
    const { json, blocker, empty = [] } = await take(ref, world);
    awaited.push(...empty);
    if (blocker !== undefined) blockers.push(blocker);
    else if (json !== undefined && targetsIn(json, ref, world) === null) blockers.push({ code: "not-targets", ...ref });
  }
  for (const input of stack.kind === "targets" ? [] : stack.links.inputs) {
    const { json, blocker, empty = [] } = await take(input, world);
    awaited.push(...empty);
    if (blocker !== undefined) blockers.push(blocker);
    given.set(input.variable, json);
  }
  const known = [...given].flatMap(([name, json]): [string, string][] => (json === undefined ? [] : [[name, json]]));
  return {
    blockers: [...new Map(blockers.map((blocker) => [toMessage(blocker).summary, blocker])).values()],
    awaited: [...new Set(awaited)],
    given: known.length === given.size ? Object.fromEntries(known) : null,
  };
}
