import type { Blocker } from "../blockers/blocker.ts";
import type { OutputRef } from "../stacks/links.ts";
import { MAX_TARGETS, type PlannedOutputs, type StateOutputs } from "./outputs.ts";
import type { Stack } from "../stacks/stack.ts";
import { typed } from "../commands/syntax.ts";
import { code, didYouMean, some } from "../text/text.ts";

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

/** By the upstream's state. A removed stack needs nothing once this change is through. */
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
  if (missing.length === 0) return [];
  return [
    {
      code: "output-promised",
      summary: `\`outputs\` promises ${some(missing)}, which the plan leaves out or sets to null.`,
      remedy: "Give the output a value, or take it out of `outputs` in planlock.yml.",
    },
  ];
}

/** A plan keeps the outputs that were promised or are in use, and keeps those that are passed on fit to pass. */
export function outputContract(stack: Linked, planned: PlannedOutputs, consumers: readonly Consumer[]): Blocker[] {
  const users = (uses: (consumer: Consumer) => boolean): string[] => consumers.filter(uses).map(({ id }) => id);
  const blockers = brokenPromises(stack, planned);
  for (const name of planned.changed) {
    const dropped = !planned.present.includes(name);
    const readers = dropped ? users(({ outputs }) => outputs?.includes(name) ?? stack.removed) : [];
    const takers = planned.sensitive.includes(name) ? users(({ passed }) => passed.includes(name)) : [];
    if (readers.length > 0) {
      const keep = stack.removed ? `comment ${typed("abandon", stack.id)} to keep its state` : "keep the output";
      blockers.push({
        code: "output-consumed",
        summary: `The plan drops the output ${code(name)}, which is read by ${some(readers)}.`,
        remedy: `Stop reading it there, in this pull request or an earlier one, or ${keep}.`,
      });
    } else if (takers.length > 0) {
      blockers.push({
        code: "output-sensitive",
        summary: `The plan makes the output ${code(name)} sensitive, and it is passed to ${some(takers)}.`,
        remedy: SENSITIVE_REMEDY,
      });
    }
  }
  return blockers;
}

const SENSITIVE_REMEDY =
  "Planlock passes no sensitive output on. Pass the name of a secret instead, or use `secret_vars`.";

function missingOutput({ from, output }: OutputRef, present: readonly string[]): Blocker {
  return {
    code: "output-missing",
    summary: `${code(from)} has no output ${code(output)}, or its value is null.`,
    remedy: didYouMean(output, present) || `Add it to ${code(from)}, or correct planlock.yml.`,
  };
}

function sensitiveOutput({ from, output }: OutputRef): Blocker {
  const summary = `The output ${code(output)} of ${code(from)} is sensitive.`;
  return { code: "output-sensitive", summary, remedy: SENSITIVE_REMEDY };
}

/** A mistake that an upstream's plan shows already is told before anything is applied. */
export function faultAhead(
  ref: OutputRef,
  planned: Pick<PlannedOutputs, "present" | "sensitive">,
): Blocker | undefined {
  if (!planned.present.includes(ref.output)) return missingOutput(ref, planned.present);
  return planned.sensitive.includes(ref.output) ? sensitiveOutput(ref) : undefined;
}

/** `all` holds the outputs of each state of the reference, in its order. */
export function takeOutput(ref: OutputRef, all: readonly StateOutputs[]): StateOutputs[string] | Blocker {
  const lacking = all.find((outputs) => !Object.hasOwn(outputs, ref.output));
  const taken = all.flatMap((outputs) => outputs[ref.output] ?? []);
  const [first] = taken;
  if (lacking !== undefined || first === undefined) return missingOutput(ref, Object.keys(lacking ?? {}));
  if (taken.some(({ sensitive }) => sensitive)) return sensitiveOutput(ref);
  if (taken.every(({ hash }) => hash === first.hash)) return first;
  return {
    code: "targets-disagree",
    summary: `The targets of ${code(ref.from)} differ in their output ${code(ref.output)}.`,
    remedy: `Name one of them, as in ${code(`${ref.from}@TARGET`)}.`,
  };
}

export function notTargets({ from, output }: OutputRef): Blocker {
  return {
    code: "not-targets",
    summary: `The output ${code(output)} of ${code(from)} is not a list of up to ${MAX_TARGETS} distinct target names.`,
    remedy: "Make it a list or set of names of up to 63 letters, digits, `.`, `_` and `-`.",
  };
}
