import { automaton, type Matcher, type Meter } from "./automaton.ts";
import { tokensOf, type Dialect } from "./syntax.ts";

/** The one dialect of every pattern that Planlock defines. docs/reference/configuration.md describes it. */

export function isGlob(pattern: string): boolean {
  return /[*?[{]/.test(pattern);
}

/** An empty name, `.` or `..` is no name, so no wildcard leads out of a directory. */
const NO_NAME = /(?:^|\/)\.{0,2}(?:\/|$)/;

/** Both sides get a `/` after each name. `**` can then stand for no name at all, and the root is the empty text. */
function pathMatcher(pattern: string, dialect: Dialect, meter?: Meter): Matcher {
  const matches = automaton(tokensOf(`${pattern}/`, dialect), meter);
  return (path) => (path === "." ? matches("") : matches(`${path}/`) && !NO_NAME.test(path));
}

/** `./a` is `a`, and `**.json` is such a file at any depth. */
function spelledOut(pattern: string): string {
  return pattern.replace(/^\.\/(?=.)/s, "").replace(/^\*\*(?=(?:\.\w+)+$)/, "**/*");
}

/** macOS may type `é` as `e` and an accent, where git has the one character. A typed name means both. */
export function unicodeForms(typed: string): string[] {
  return [...new Set([typed, typed.normalize("NFC")])];
}

function inAnyForm(typed: string, matcherOf: (pattern: string) => Matcher): Matcher {
  const matchers = unicodeForms(typed).map(matcherOf);
  return (path) => matchers.some((matches) => matches(path));
}

/** A pattern always matches its own text, so a directory named `env[1]` needs no escapes. */
export function glob(typed: string, { meter }: { meter?: Meter | undefined } = {}): Matcher {
  return inAnyForm(typed, (pattern) => {
    if (!isGlob(pattern)) return (path) => path === pattern;
    const matches = pathMatcher(spelledOut(pattern), "planlock", meter);
    return (path) => path === pattern || matches(path);
  });
}

/** What a pattern matches, and all that is below it. */
export function globAndBelow(typed: string): Matcher {
  return inAnyForm(typed, (pattern) => {
    const matches = isGlob(pattern) ? pathMatcher(`${spelledOut(pattern)}/**`, "planlock") : () => false;
    const inside = `${pattern}/`;
    return (path) => path === pattern || path.startsWith(inside) || matches(path);
  });
}

/**
 * Where a match gives access: a secret's stacks, an engine's source, a branch that applies. There, a `**` that is last
 * after a `*`, or first or last in an alternative, stands for at least one name. Grants were written with that
 * meaning, and must not reach further than their authors saw them reach.
 */
export function grantGlob(pattern: string): Matcher {
  const matches = glob(pattern.replace(/(?<=\*\/)\*\*$|(?<=[/{,])\*\*(?=[,}])|(?<=[{,])\*\*(?=\/)/g, "*/**"));
  return (path) => path === pattern || matches(path);
}

/** For atlantis.yaml's directories, which Go's doublestar library matches. */
export function doublestar(pattern: string): Matcher {
  return pathMatcher(pattern, "doublestar");
}

/** The files that `fileset` finds with the same library. A last `**` is what a directory holds, never a file itself. */
export function filesetGlob(pattern: string): Matcher {
  return automaton(tokensOf(pattern, "doublestar"));
}

const FOREIGN: readonly (readonly [RegExp, string])[] = [
  [/\[!/, "Write `[^…]` for any character but those."],
  [/\[:\w+:\]/, "List the characters, as in `[0-9]`: there are no named classes."],
  [/\{[^{},.]*\.\.[^{},]*\}/, "List the alternatives, as in `{1,2,3}` or `[1-3]`: braces take no ranges."],
  [/\([^()|]*\||[?*+@!]\(/, "Write alternatives as `{a,b}`: parentheses are text."],
  [/[\]}]\+/, "Use `*` for a run of characters: `+` repeats nothing. Write `[+]` for the sign itself."],
  [/\\/, "Write `/` between names, and `[*]` for a wildcard that is text."],
];

/** The remedy for syntax that other globs have. Read as text, it would quietly freeze, exclude or watch nothing. */
export function globFault(pattern: string): string | undefined {
  return FOREIGN.find(([syntax]) => syntax.test(pattern))?.[1];
}

/** A grant must leave no doubt, and parentheses, `|` and quotes are syntax in other globs. */
export function grantFault(pattern: string): string | undefined {
  const doubtful = isGlob(pattern) && /[()|"]/.test(pattern);
  return globFault(pattern) ?? (doubtful ? 'Write `?` in place of each `(`, `)`, `|` and `"`.' : undefined);
}
