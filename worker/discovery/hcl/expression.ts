/** As much of HCL as finding paths needs. A body is an object, and so is each label of a block, as in the JSON form. */
export type Expression =
  /** Numbers and booleans are text too, and `bare`. */
  | { kind: "text"; value: string; bare?: true }
  | { kind: "null" }
  | { kind: "template"; parts: Expression[] }
  | { kind: "list"; items: Expression[] }
  /** Of objects, only a block has a `line`. */
  | { kind: "object"; entries: [key: Expression, value: Expression][]; line?: number }
  | { kind: "name"; name: string }
  | { kind: "step"; target: Expression; key: Expression }
  | { kind: "call"; name: string; args: Expression[]; line?: number }
  | { kind: "either"; condition: Expression; options: Expression[] }
  | { kind: "operation"; operator: string; parts: Expression[] }
  /** `key` is null where the result is a list. */
  | { kind: "for"; names: string[]; source: Expression; key: Expression | null; value: Expression; test: Expression }
  /** Its value is not worked out, but its parts may still read files. */
  | { kind: "opaque"; parts: Expression[] };

export const OPAQUE: Expression = { kind: "opaque", parts: [] };

export function literal(value: string): Expression {
  return { kind: "text", value };
}

export function bare(value: string): Expression {
  return { kind: "text", value, bare: true };
}

/** The named members of an object, or of each object in a list. A name may repeat. */
export function members(expression: Expression | undefined): [string, Expression][] {
  if (expression?.kind === "list") return expression.items.flatMap(members);
  if (expression?.kind !== "object") return [];
  const named: [string, Expression][] = [];
  for (const [key, value] of expression.entries) if (key.kind === "text") named.push([key.value, value]);
  return named;
}

export function childrenOf(expression: Expression): Expression[] {
  switch (expression.kind) {
    case "text":
    case "null":
    case "name":
      return [];
    case "template":
    case "operation":
    case "opaque":
      return expression.parts;
    case "list":
      return expression.items;
    case "object":
      return [...expression.entries.map((entry) => entry[0]), ...expression.entries.map((entry) => entry[1])];
    case "step":
      return [expression.target, expression.key];
    case "call":
      return expression.args;
    case "either":
      return [expression.condition, ...expression.options];
    case "for":
      return [expression.source, expression.key ?? OPAQUE, expression.value, expression.test];
  }
}

/** `text` decides whether a string is a template. */
export function fromJson(value: unknown, text: (value: string) => Expression = literal): Expression {
  if (typeof value === "string") return text(value);
  if (typeof value === "number" || typeof value === "boolean") return bare(String(value));
  if (Array.isArray(value)) return { kind: "list", items: value.map((item) => fromJson(item, text)) };
  if (typeof value !== "object" || value === null) return { kind: "null" };
  return {
    kind: "object",
    entries: Object.entries(value).map(([key, item]) => [text(key.replace(/\0\d+$/, "")), fromJson(item, text)]),
  };
}

/** HCL's JSON form may repeat a key. Numbering the keys keeps every one, and `fromJson` takes the numbers off. */
export function numberKeys(json: string): string {
  let count = 0;
  return json.replace(/("[^"\\]*(?:\\.[^"\\]*)*)"(\s*:)?/g, (match, text: string, colon: string | undefined) =>
    colon === undefined ? match : `${text}\\u0000${count++}"${colon}`,
  );
}
