import { posix } from "node:path";
import type { z } from "zod";
import { anyCharacter, automaton, inName, type Token } from "../../domain/glob/automaton.ts";
import { unicodeForms } from "../../domain/glob/glob.ts";
import { literal } from "../../domain/glob/syntax.ts";
import { list, text } from "../../domain/settings/values.ts";

/**
 * `when_modified` is in the syntax of .dockerignore, as Atlantis has it. No glob library agrees with it on braces,
 * which are text, or on `**` inside a name.
 */

const PIECE = /\*\*\/?|\\.|\[(?:\\.|[^\]\\])*\]?|./gsu;
const ANYTHING: Token = { kind: "many", accepts: anyCharacter };
const optional = (...tokens: Token[]): Token[] => [{ kind: "open" }, ...tokens, { kind: "or" }, { kind: "close" }];

/** Throws on a class that is not closed, or whose range runs backwards. */
function tokensOf(pattern: string): Token[] {
  const pieces = pattern.match(PIECE) ?? [];
  return pieces.flatMap((piece, index): Token | Token[] => {
    if (piece.startsWith("**") && index === pieces.length - 1) return ANYTHING;
    // At the very start and before plain text, it also matches part of a name.
    if (piece === "**" && index === 0 && !/[*?[\]\\]/.test(pattern.slice(2))) return ANYTHING;
    if (piece.startsWith("**")) return optional(ANYTHING, ...literal("/"));
    if (piece === "*" || piece === "?") return { kind: piece === "*" ? "many" : "one", accepts: inName };
    if (!/^(?:\[|\\.)/s.test(piece)) return literal(piece);
    // Atlantis hands a class or an escape to a regular expression. One that reads a single character cannot backtrack.
    const expression = new RegExp(`^${piece}$`, "s");
    return { kind: "one", accepts: (character) => expression.test(character) };
  });
}

/** Each part by itself, since a `..` can take any of them away. */
function isPattern(pattern: string): boolean {
  try {
    for (const part of pattern.split("/")) tokensOf(part);
    return true;
  } catch {
    return false;
  }
}

export const modifiedPattern = text.refine(
  isPattern,
  "Close each `[` before the next `/`, and put a `\\` before one that is text.",
);

export const whenModified: z.ZodType<string[]> = list(modifiedPattern);

export interface ModifiedFilter {
  matches: (path: string) => boolean;
  /** The files and directories outside which nothing matches. */
  starts: string[];
}

/** A pattern covers what it matches and all that is below. The last one to cover a file decides, and `!` excludes. */
export function modifiedFilter(directory: string, patterns: readonly string[]): ModifiedFilter {
  const home = directory.replace(/[*?[\]\\]/g, "\\$&");
  const rules = patterns.flatMap(unicodeForms).map((written) => {
    const pattern = written.trim().replace(/^!/, "");
    const whole = posix.join(pattern.startsWith("/") ? "." : home, pattern).replace(/(?<![\s/])[\s/]+$/, "");
    const start = whole.replace(/(^|\/)[^/]*[*?[\\].*/s, "") || ".";
    const covers = automaton([...tokensOf(whole), ...optional(...literal("/"), ANYTHING)]);
    return { wanted: !written.trim().startsWith("!"), start, covers };
  });
  const matches = (path: string): boolean => rules.findLast(({ covers }) => covers(path))?.wanted ?? false;
  return { matches, starts: [...new Set(rules.filter(({ wanted }) => wanted).map(({ start }) => start))] };
}
