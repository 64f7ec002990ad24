import { setFlagsFromString } from "node:v8";
import type { Values } from "../values.ts";
import { FAILS, fromData, list } from "./known.ts";

// Gives RegExp the `l` flag, with which matching takes linear time, as it does in Go. The patterns are a repository's.
setFlagsFromString("--enable-experimental-regexp-engine");
const LINEAR = "gl";

const MAX_PATTERN = 500;
const MAX_SUBJECT = 2000;
/** POSIX classes and escapes that JavaScript would accept with another meaning. */
const FOREIGN = /\[:|\[\^?\]|\\[AzQEpPC]|\\x\{/;

/** Undefined for a pattern that cannot be matched here as Go would match it. */
export function applyPattern(name: string, pattern: string, text: string, replacement: string): Values | undefined {
  const expression = text.length > MAX_SUBJECT ? undefined : compile(pattern);
  if (expression === undefined) return undefined;
  const matches = [...text.matchAll(expression)];
  if (name !== "regex" && matches.some(([whole]) => whole === "")) return undefined;
  if (name === "replace") {
    if (/\$(?!\d(?!\w))/.test(replacement) || replacement.length > MAX_PATTERN) return undefined;
    let index = 0;
    return [
      text.replace(expression, () => {
        const match = matches[index++];
        return replacement.replace(/\$(\d)/g, (_, group: string) => match?.[Number(group)] ?? "");
      }),
    ];
  }
  const found = matches.map((match) => fromData(match.groups ?? (match.length > 1 ? match.slice(1) : match[0])));
  return name === "regex" ? (found[0] ?? FAILS) : list(found);
}

function compile(pattern: string): RegExp | undefined {
  if (pattern.length > MAX_PATTERN || FOREIGN.test(pattern)) return undefined;
  try {
    return new RegExp(pattern.replaceAll("(?P<", "(?<"), LINEAR);
  } catch {
    return undefined;
  }
}
