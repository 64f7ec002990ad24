import { isObject, parseExactJson } from "../drivers/exact-json.ts";

/** Wherever a plan's JSON has the first key, the second marks what is sensitive in it. */
const MASKED = [
  ["before", "before_sensitive"],
  ["after", "after_sensitive"],
  ["values", "sensitive_values"],
  ["value", "sensitive"],
  ["default", "sensitive"],
] as const;

function at(value: unknown, ...steps: string[]): unknown {
  return steps.reduce(
    (inner, step) => (typeof inner === "object" && inner !== null ? Reflect.get(inner, step) : undefined),
    value,
  );
}

/** Every text and number that the plan marks as sensitive: in changes, drift, states, outputs and variables. */
export function sensitiveValues(json: string): string[] {
  const plan = parseExactJson(json, (digits) => digits);
  const found = new Set<string>();
  function take(value: unknown, mask: unknown): void {
    if (!mask) return;
    if (typeof value === "object" && value !== null) {
      for (const [key, item] of Object.entries(value)) take(item, mask === true || at(mask, key));
    } else if (mask === true && (typeof value === "string" || typeof value === "number")) found.add(String(value));
  }
  function visit(node: unknown): void {
    if (typeof node !== "object" || node === null) return;
    if (isObject(node)) for (const [key, mask] of MASKED) take(node[key], node[mask]);
    for (const child of Object.values(node)) visit(child);
  }
  visit(plan);
  for (const name of Object.keys(at(plan, "variables") ?? {})) {
    take(
      at(plan, "variables", name, "value"),
      at(plan, "configuration", "root_module", "variables", name, "sensitive"),
    );
  }
  return [...found];
}
