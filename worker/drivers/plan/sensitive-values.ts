import { digitsOf, exactNumber, isObject, parseExactJson } from "./exact-json.ts";

/**
 * Wherever a plan's JSON has the first key, the second marks what is sensitive in it. A change's marks count for
 * both of its sides, since the old value of what has just become sensitive is most likely a secret too.
 */
const MASKED = [
  ["before", "before_sensitive"],
  ["after", "after_sensitive"],
  ["before", "after_sensitive"],
  ["after", "before_sensitive"],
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

/** Each value that a parsed plan marks as sensitive: in changes, drift, states, outputs and variables. */
export function sensitiveParts(plan: unknown): unknown[] {
  const found = new Set<unknown>();
  function take(value: unknown, mask: unknown): void {
    if (!mask || value === undefined || value === null) return;
    if (mask === true) found.add(value);
    else if (typeof mask === "object") for (const [key, inner] of Object.entries(mask)) take(at(value, key), inner);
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

/** The strings and numbers in a value, at any depth. */
export function textsIn(value: unknown): string[] {
  if (typeof value === "string" || typeof value === "number") return [String(value)];
  if (typeof value !== "object" || value === null) return [];
  const digits = isObject(value) ? digitsOf(value) : undefined;
  return digits === undefined ? Object.values(value).flatMap(textsIn) : [digits];
}

/** Every text and number that the plan marks as sensitive. */
export function sensitiveValues(json: string): string[] {
  return [...new Set(sensitiveParts(parseExactJson(json, exactNumber)).flatMap(textsIn))];
}
