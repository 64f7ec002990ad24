import type { z } from "zod";

function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); quote !== -1; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text[quote - 1 - backslashes] === "\\") backslashes += 1;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return text.length;
}

/**
 * Terraform's numbers have 512 bits, and `JSON.parse` would round two different ones to the same double. Here
 * a number that does not survive the round trip is replaced by `standIn` of its digits.
 */
export function parseExactJson(text: string, standIn: (digits: string) => unknown): unknown {
  const token = /"|-?\d[\d.eE+-]*/g;
  const pieces: string[] = [];
  let copied = 0;
  for (let match = token.exec(text); match !== null; match = token.exec(text)) {
    const [found] = match;
    if (found === '"') {
      token.lastIndex = endOfString(text, match.index);
    } else if (String(Number(found)) !== found) {
      pieces.push(text.slice(copied, match.index), JSON.stringify(standIn(found)));
      copied = token.lastIndex;
    }
  }
  return JSON.parse(pieces.join("") + text.slice(copied));
}

/** Undefined for text that is not JSON of that shape. Long numbers are kept as by `parseExactJson`. */
export function parseExactAs<T>(
  shape: z.ZodType<T>,
  text: string,
  standIn: (digits: string) => unknown,
): T | undefined {
  try {
    return shape.parse(parseExactJson(text, standIn));
  } catch {
    return undefined;
  }
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

const DIGITS = "\0number";

/** A stand-in for `parseExactJson` that `canonicalJson` turns back into the number. */
export function exactNumber(digits: string): unknown {
  return { [DIGITS]: digits };
}

export function digitsOf(value: Record<string, unknown>): string | undefined {
  const digits = value[DIGITS];
  const isNumber = typeof digits === "string" && /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/.test(digits);
  return isNumber && Object.keys(value).length === 1 ? digits : undefined;
}

/** The same text for equal values, whatever the order of their keys, with every digit of their numbers. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join()}]`;
  if (!isObject(value)) return JSON.stringify(value ?? null);
  const members = Object.keys(value)
    .sort()
    .map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key])}`);
  return digitsOf(value) ?? `{${members.join()}}`;
}
