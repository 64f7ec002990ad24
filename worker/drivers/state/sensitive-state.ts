import { z } from "zod";
import { parseJson } from "../../../src/protocol/json.ts";
import { isObject } from "../plan/exact-json.ts";
import { textsIn } from "../plan/sensitive-values.ts";

/** An attribute's name, or an index with its type. */
const PathStep = z
  .object({ value: z.union([z.string(), z.object({ value: z.union([z.string(), z.number()]) })]) })
  .transform(({ value }) => (typeof value === "string" ? value : value.value));

const Instance = z.object({
  attributes: z.unknown().optional(),
  /** A path ends before a step that is not understood, such as a set's element, and so covers more. */
  sensitive_attributes: z.array(z.array(PathStep.nullable().catch(null))).nullish(),
});

const State = z.object({
  outputs: z.record(z.string(), z.object({ value: z.unknown(), sensitive: z.boolean().optional() })).nullish(),
  resources: z.array(z.object({ instances: z.array(Instance) })).nullish(),
});

/** A state keeps an attribute of any type as `{value, type}`, and a path has no step for that. */
function unwrapped(value: unknown): unknown {
  return isObject(value) && Object.keys(value).toSorted().join() === "type,value" ? value["value"] : value;
}

function valuesAt(value: unknown, [step, ...rest]: readonly (string | number | null)[]): unknown[] {
  if (step === undefined || step === null) return [unwrapped(value)];
  // An ordinary object can have those two keys too, so both readings count.
  return [...new Set([value, unwrapped(value)])].flatMap((each) =>
    typeof each === "object" && each !== null ? valuesAt(Reflect.get(each, step), rest) : [],
  );
}

/** Every text and number that a state file marks as sensitive. */
export function sensitiveInState(json: string): string[] {
  const state = parseJson(State, json);
  const outputs = Object.values(state?.outputs ?? {}).flatMap(({ value, sensitive }) => (sensitive ? [value] : []));
  const attributes = (state?.resources ?? [])
    .flatMap(({ instances }) => instances)
    .flatMap(({ attributes: all, sensitive_attributes: paths }) =>
      (paths ?? []).flatMap((path) => valuesAt(all, path)),
    );
  return [...new Set([...outputs, ...attributes].flatMap(textsIn))];
}
