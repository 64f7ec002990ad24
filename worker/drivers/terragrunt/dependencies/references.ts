import { childrenOf, type Expression } from "../../../../src/discovery/hcl/expression.ts";

/** A dependency's name, an output's name and the keys inside it, as far as they are literal. It covers all that is below. */
export type Reference = string[];

export function expressionsIn(expression: Expression): Expression[] {
  return [expression, ...childrenOf(expression).flatMap(expressionsIn)];
}

/** `a.b[c]` is `a`, `b` and null. */
function chainOf(expression: Expression): { names: (string | null)[]; inner: Expression[] } {
  if (expression.kind === "name") return { names: [expression.name], inner: [] };
  if (expression.kind !== "step") return { names: [null], inner: [expression] };
  const { names, inner } = chainOf(expression.target);
  const { key } = expression;
  return { names: [...names, key.kind === "text" ? key.value : null], inner: [...inner, key] };
}

/** Every use of a dependency's outputs, also through an exposed include or a configuration that was read. */
export function referencesIn(expression: Expression): Reference[] {
  if (expression.kind !== "name" && expression.kind !== "step") return childrenOf(expression).flatMap(referencesIn);
  const { names, inner } = chainOf(expression);
  const within = inner.flatMap(referencesIn);
  if (names[0] === "include" && names.length <= 2) return [[], ...within];
  if (!names.includes("dependency")) return within;
  const after = names.slice(names.indexOf("dependency") + 1);
  const literalNames = after
    .slice(0, after.includes(null) ? after.indexOf(null) : undefined)
    .filter((name) => name !== null);
  const [name, part = "outputs", ...keys] = literalNames;
  return part === "outputs" ? [name === undefined ? [] : [name, ...keys], ...within] : within;
}

/** Whether one of the two paths leads to, or into, the other. */
export function overlap(a: readonly string[], b: readonly string[]): boolean {
  return a.every((key, index) => index >= b.length || key === b[index]);
}
