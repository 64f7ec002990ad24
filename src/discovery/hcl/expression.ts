/** HCL's syntax tree. A body is an object, and so is each label of a block, as in the JSON form. */
export type Expression =
  /** A number or a boolean is `bare`, and is kept as it was spelt. */
  | { kind: "text"; value: string; bare?: true }
  | { kind: "null" }
  | { kind: "template"; parts: Expression[] }
  | { kind: "list"; items: Expression[] }
  /** Of objects, only a block has a `line`. */
  | { kind: "object"; entries: [key: Expression, value: Expression][]; line?: number }
  | { kind: "name"; name: string }
  | { kind: "step"; target: Expression; key: Expression }
  /** In `each`, the name SPLAT_ITEM stands for an item of the target. */
  | { kind: "splat"; target: Expression; each: Expression }
  /** With `spread`, the last argument is followed by `...`. */
  | { kind: "call"; name: string; args: Expression[]; line?: number; spread?: boolean }
  | { kind: "conditional"; condition: Expression; options: Expression[] }
  | { kind: "operation"; operator: string; parts: Expression[] }
  | Loop
  /** Its value cannot be worked out. With `unread`, it was too large to keep, and may hold anything. */
  | { kind: "opaque"; unread?: true };

export interface Loop {
  kind: "for";
  names: string[];
  source: Expression;
  /** Null unless the result is an object. */
  key: Expression | null;
  value: Expression;
  test: Expression;
  /** `groups` is an object of lists, written with `...`, and `text` is a template's directive. */
  result: "list" | "object" | "groups" | "text";
}

export const OPAQUE: Expression = { kind: "opaque" };
export const UNREAD: Expression = { kind: "opaque", unread: true };
export const NULL: Expression = { kind: "null" };
export const TRUE = bare("true");
export const SPLAT_ITEM = "*";

export function literal(value: string): Expression {
  return { kind: "text", value };
}

export function bare(value: string): Expression {
  return { kind: "text", value, bare: true };
}

export function isBlock(expression: Expression): boolean {
  return expression.kind === "object" && expression.line !== undefined;
}

/** The named members of an object, or of each object in a list. A name may repeat. */
export function members(expression: Expression | undefined): [string, Expression][] {
  if (expression?.kind === "list") return expression.items.flatMap(members);
  const named: [string, Expression][] = [];
  if (expression?.kind !== "object") return named;
  for (const entry of expression.entries) if (entry[0].kind === "text") named.push([entry[0].value, entry[1]]);
  return named;
}

/** Like `members`, but makes no array, which for a large file would be as large as its syntax tree. */
export function* eachMember(expression: Expression | undefined): Generator<[string, Expression]> {
  if (expression?.kind === "list") for (const item of expression.items) yield* eachMember(item);
  if (expression?.kind !== "object") return;
  for (const [key, value] of expression.entries) if (key.kind === "text") yield [key.value, value];
}

export function childrenOf(expression: Expression): Expression[] {
  switch (expression.kind) {
    case "text":
    case "null":
    case "name":
    case "opaque":
      return [];
    case "template":
    case "operation":
      return expression.parts;
    case "list":
      return expression.items;
    case "object":
      return [...expression.entries.map((entry) => entry[0]), ...expression.entries.map((entry) => entry[1])];
    case "step":
      return [expression.target, expression.key];
    case "splat":
      return [expression.target, expression.each];
    case "call":
      return expression.args;
    case "conditional":
      return [expression.condition, ...expression.options];
    case "for":
      return [expression.source, expression.key ?? OPAQUE, expression.value, expression.test];
  }
}

export function fromJson(value: unknown): Expression {
  if (typeof value === "string") return literal(value);
  if (typeof value === "number" || typeof value === "boolean") return bare(String(value));
  if (Array.isArray(value)) return { kind: "list", items: value.map(fromJson) };
  if (typeof value !== "object" || value === null) return NULL;
  return { kind: "object", entries: Object.entries(value).map(([key, item]) => [literal(key), fromJson(item)]) };
}
