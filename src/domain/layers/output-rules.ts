import type { Blocker } from "../blockers/blocker.ts";
import type { OutputRef } from "../stacks/links.ts";
import type { Stack } from "../stacks/stack.ts";
import type { PlannedOutputs, StateOutputs } from "./outputs.ts";

type Linked = Pick<Stack, "id" | "state" | "removed" | "links">;

/** A stack that reads another's outputs. */
export interface Consumer {
  id: string;
  /** Null when it may read any. */
  outputs: string[] | null;
  /** Those that Planlock itself passes on, as inputs or targets. */
  passed: string[];
}

function refsOf({ links }: Pick<Stack, "links">): OutputRef[] {
  return [...links.inputs, ...(links.targetsFrom === null ? [] : [links.targetsFrom])];
}

/** The readers of each state's outputs. A removed stack is left out, as it reads nothing once it is destroyed. */
export function consumersOf(stacks: readonly Linked[]): Map<string, Consumer[]> {
  const consumers = new Map<string, Consumer[]>();
  for (const stack of stacks.filter(({ removed }) => !removed)) {
    for (const { state, outputs } of stack.links.reads) {
      const passed = refsOf(stack).flatMap(({ states, output }) => (states.includes(state) ? output : []));
      const known = consumers.get(state) ?? [];
      known.push({ id: stack.id, outputs, passed });
      consumers.set(state, known);
    }
  }
  return consumers;
}

function brokenPromises({ links, removed }: Linked, { present }: PlannedOutputs): Blocker[] {
  const missing = removed ? [] : links.promised.filter((name) => !present.includes(name));
  return missing.length === 0 ? [] : [{ code: "output-promised", missing }];
}

/**
 * A plan may not drop an output that `outputs` promises or another stack reads, nor make one sensitive that Planlock
 * passes on.
 */
export function outputContract(stack: Linked, planned: PlannedOutputs, consumers: readonly Consumer[]): Blocker[] {
  const users = (uses: (consumer: Consumer) => boolean): string[] => consumers.filter(uses).map(({ id }) => id);
  const blockers = brokenPromises(stack, planned);
  for (const name of planned.changed) {
    const dropped = !planned.present.includes(name);
    const readers = dropped ? users(({ outputs }) => outputs?.includes(name) ?? stack.removed) : [];
    const takers = planned.sensitive.includes(name) ? users(({ passed }) => passed.includes(name)) : [];
    const own = { from: stack.id, output: name };
    if (readers.length > 0) blockers.push({ code: "output-consumed", ...own, readers, removed: stack.removed });
    else if (takers.length > 0) blockers.push({ code: "output-sensitive", ...own, passedTo: takers });
  }
  return blockers;
}

/** Finds a missing or sensitive input in the upstream's plan, so that it is reported before anything is applied. */
export function faultAhead(
  ref: OutputRef,
  planned: Pick<PlannedOutputs, "present" | "sensitive">,
): Blocker | undefined {
  if (!planned.present.includes(ref.output)) return { code: "output-missing", ...ref, present: planned.present };
  return planned.sensitive.includes(ref.output) ? { code: "output-sensitive", ...ref } : undefined;
}

/** `all` holds the outputs of each state of the reference, in its order. */
export function takeOutput(ref: OutputRef, all: readonly StateOutputs[]): StateOutputs[string] | Blocker {
  const lacking = all.find((outputs) => !Object.hasOwn(outputs, ref.output));
  const taken = all.flatMap((outputs) => outputs[ref.output] ?? []);
  const [first] = taken;
  if (lacking !== undefined || first === undefined)
    return { code: "output-missing", ...ref, present: Object.keys(lacking ?? {}) };
  if (taken.some(({ sensitive }) => sensitive)) return { code: "output-sensitive", ...ref };
  return taken.every(({ hash }) => hash === first.hash) ? first : { code: "targets-disagree", ...ref };
}
