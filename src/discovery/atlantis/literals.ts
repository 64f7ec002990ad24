import type { Json } from "../../config/repository/placeholders.ts";
import { type Expression, members } from "../hcl/expression.ts";
import { parseExpression } from "../hcl/parser.ts";
import type { Codebase } from "../modules/codebase.ts";

function scalarOf({ value, bare }: Extract<Expression, { kind: "text" }>): Json {
  if (!bare) return value;
  if (value === "true" || value === "false") return value === "true";
  return String(Number(value)) === value ? Number(value) : value;
}

/** Undefined for anything that has to be worked out. */
export function literalOf(expression: Expression): Json | undefined {
  if (expression.kind === "text") return scalarOf(expression);
  if (expression.kind === "null") return null;
  if (expression.kind === "list") {
    const items = expression.items.map(literalOf);
    return items.every((item) => item !== undefined) ? items : undefined;
  }
  if (expression.kind !== "object") return undefined;
  const entries = members(expression).flatMap(([name, member]): [string, Json][] => {
    const value = literalOf(member);
    return value === undefined ? [] : [[name, value]];
  });
  return entries.length === expression.entries.length ? Object.fromEntries(entries) : undefined;
}

/** A list or a map as it is written on a command line. */
export function parseLiteral(text: string): Json | undefined {
  const expression = parseExpression(text);
  return expression && literalOf(expression);
}

/** What a variable file or a backend file assigns. Undefined when it is missing or broken. */
export async function assignmentsIn(codebase: Codebase, path: string): Promise<[string, Expression][] | undefined> {
  const [file] = await codebase.parse([path]);
  return file?.fault === null ? members(file.body) : undefined;
}
