import type { Matcher } from "../glob/automaton.ts";
import { doublestar } from "../glob/glob.ts";

/** The two places where GitHub names reviewers by file. Both follow .gitignore, each with its own exceptions. */

/** With `shallowStar`, `docs/*` stops at that directory's own files. */
function ignorePattern(pattern: string, { shallowStar }: { shallowStar: boolean }): Matcher {
  const isDirectory = pattern.endsWith("/");
  const name = pattern.replace(/\/$/, "");
  const rooted = name.includes("/") ? name.replace(/^\//, "") : `**/${name}`;
  const path = rooted.replace(/\\.|[{}]/gs, (piece) => (piece.length > 1 ? piece : `\\${piece}`));
  if (path.endsWith("/**")) return doublestar(`${path}${isDirectory ? "/*" : ""}/*`);
  if (isDirectory) return doublestar(`${path}/**/*`);
  return doublestar(shallowStar && name.endsWith("/*") ? path : `${path}/**`);
}

/** For a ruleset's required reviewers. The last pattern that matches decides, and a `!` takes a file back. */
export function filePatterns(patterns: readonly string[]): Matcher {
  const rules = patterns.map((pattern) => ({
    included: !pattern.startsWith("!"),
    matches: ignorePattern(pattern.trim().replace(/^!/, ""), { shallowStar: false }),
  }));
  return (file) => rules.findLast(({ matches }) => matches(file))?.included === true;
}

const OWNER = /^(?:@[\w.-]+(?:\/[\w.-]+)?|[^@]+@[^@]+)$/;
/** GitHub skips a line with a negation, a range or a malformed owner, so an earlier line still holds. */
const INVALID_PATTERN = /^[!#]|(?<!\\)[[\]]|\*\*\*/;

function ownerRule(line: string): { matches: Matcher; names: string[] }[] {
  const [pattern, ...words] = line.match(/(?:\\.|\S)+/g) ?? [];
  const comment = words.findIndex((word) => word.startsWith("#"));
  const owners = comment === -1 ? words : words.slice(0, comment);
  if (pattern === undefined || INVALID_PATTERN.test(pattern) || !owners.every((owner) => OWNER.test(owner))) return [];
  const names = [...new Set(owners.map((owner) => owner.replace(/^@/, "").toLowerCase()))];
  return [{ matches: ignorePattern(pattern, { shallowStar: true }), names }];
}

/** Each set of owners that one of `files` has, with the first such file. The last line that matches a file decides. */
export function ownersOf(codeOwners: string, files: readonly string[]): { names: string[]; file: string }[] {
  const rules = codeOwners.split("\n").flatMap(ownerRule);
  const found = new Map<string, { names: string[]; file: string }>();
  for (const file of files) {
    const names = rules.findLast(({ matches }) => matches(file))?.names ?? [];
    const key = names.toSorted().join(" ");
    if (names.length > 0 && !found.has(key)) found.set(key, { names, file });
  }
  return [...found.values()];
}
