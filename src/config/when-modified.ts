import { posix } from "node:path";
import type { z } from "zod";
import { list, text } from "./fields.ts";

/**
 * `when_modified` is in the syntax of .dockerignore, as Atlantis has it. No glob library agrees with it on braces,
 * which are text, or on `**` inside a name.
 */

const TOKEN = /\*\*\/?|\\.|\[\^|./gsu;
const WILDCARDS: Readonly<Record<string, string>> = { "*": "[^/]*", "?": "[^/]", "**": "(?:.*/)?", "**/": "(?:.*/)?" };

function expressionOf(pattern: string): RegExp {
  const tokens = pattern.match(TOKEN) ?? [];
  const parts = tokens.map((token, index) => {
    if (token.startsWith("**") && index === tokens.length - 1) return ".*";
    // At the very start and before plain text, it also matches part of a name.
    if (token === "**" && index === 0 && !/[*?[\]\\]/.test(pattern.slice(2))) return ".*";
    return WILDCARDS[token] ?? (/^[.+()|{}$^\\]$/.test(token) ? `\\${token}` : token);
  });
  return new RegExp(`^${parts.join("")}$`, "s");
}

/** Each part by itself, since a `..` can take any of them away. */
function isPattern(pattern: string): boolean {
  try {
    for (const part of pattern.split("/")) expressionOf(part);
    return true;
  } catch {
    return false;
  }
}

export const modifiedPattern = text
  .refine(isPattern, "Close each `[` before the next `/`, and put a `\\` before one that is text.")
  .refine((pattern) => (pattern.match(/\*+/g) ?? []).length <= 8, "Use at most 8 wildcards.");

export const whenModified: z.ZodType<string[]> = list(modifiedPattern);

export interface ModifiedFilter {
  matches: (path: string) => boolean;
  /** The files and directories outside which nothing matches. */
  starts: string[];
}

/** A pattern covers what it matches and all that is below. The last one to cover a file decides, and `!` excludes. */
export function modifiedFilter(directory: string, patterns: readonly string[]): ModifiedFilter {
  const home = directory.replace(/[*?[\]\\]/g, "\\$&");
  const rules = patterns.map((written) => {
    const pattern = written.trim().replace(/^!/, "");
    const whole = posix.join(pattern.startsWith("/") ? "." : home, pattern).replace(/[\s/]+$/, "");
    const start = whole.replace(/(^|\/)[^/]*[*?[\\].*/s, "") || ".";
    return { wanted: !written.trim().startsWith("!"), start, expression: expressionOf(whole) };
  });
  const matches = (path: string): boolean =>
    rules.findLast(({ expression }) => {
      for (let end = path.length; end > 0; end = path.lastIndexOf("/", end - 1)) {
        if (expression.test(path.slice(0, end))) return true;
      }
      return false;
    })?.wanted ?? false;
  return { matches, starts: [...new Set(rules.filter(({ wanted }) => wanted).map(({ start }) => start))] };
}
