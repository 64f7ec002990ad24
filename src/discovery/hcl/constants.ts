import { type Expression, members } from "./expression.ts";
import { ANYTHING, type Entry, numberOf, object, tuple, UNKNOWN, type Value, type Values } from "./values.ts";

export function constantOf({ value, bare }: Expression & { kind: "text" }): Value {
  if (!bare) return /[^ -~]/.test(value) ? value.normalize() : value;
  return value === "true" || value === "false" ? value === "true" : (numberOf(value) ?? UNKNOWN);
}

/** What an expression is with no names and no functions, as JSON is. Any part that needs one is unknown. */
export function constantsOf(expression: Expression): Values {
  if (expression.kind === "text") return [constantOf(expression)];
  if (expression.kind === "null") return [null];
  if (expression.kind === "list") return tuple(expression.items.map(constantsOf));
  if (expression.kind !== "object") return ANYTHING;
  const entries = members(expression).map(([key, item]): Entry => [key.normalize(), constantsOf(item)]);
  return new Map(entries).size === expression.entries.length ? object(entries) : ANYTHING;
}
