import { isGlob, splitTarget } from "../../config/repository/stack-ids.ts";
import { glob } from "../../domain/glob/glob.ts";
import { escaped } from "./subject.ts";

/*
 * A grant's `stacks` in the wildcards of an AWS policy, where `*` also takes `/` and there are no classes. The server
 * signs only what the grant allows, so a pattern may come out wider, and an exclusion is left out unless it is exact.
 */

export interface StackPatterns {
  like: string[];
  notLike: string[];
  /** Whether they admit no stack that the grant does not. */
  isExact: boolean;
}

function alternatives(pattern: string): string[] {
  const group = /\{([^{}]*,[^{}]*)\}/.exec(pattern);
  if (group === null) return [pattern];
  const [before, after] = [pattern.slice(0, group.index), pattern.slice(group.index + group[0].length)];
  return (group[1] ?? "").split(",").flatMap((choice) => alternatives(before + choice + after));
}

/** Both ways, where `**` may stand for no name at all. */
function depths(pattern: string): string[] {
  const [, before = "", after] = /^(|.*?\/)\*\*\/(.+)$/s.exec(pattern) ?? [];
  if (after !== undefined) return depths(after).flatMap((rest) => [`${before}*/${rest}`, before + rest]);
  return /[^*]\/\*\*$/.test(pattern) ? [pattern, pattern.slice(0, -"/**".length)] : [pattern];
}

function wildcards(pattern: string): string {
  return pattern.replace(/(\*+)|(\?|\[\^?\]?[^\]]*\])|[^*?[]+|\[/g, (text, many, one) =>
    many ? "*" : one ? "?" : escaped(text),
  );
}

/** A pattern for a directory takes its targets too. One with `@` may also be a directory's name. */
function spellings(pattern: string): string[] {
  return alternatives(pattern).flatMap((each) => {
    const parts = splitTarget(each);
    const paths = (of: string): string[] => depths(of).map(wildcards);
    const targets = parts === null ? [] : paths(parts.path).map((path) => `${path}@${wildcards(parts.target)}`);
    return [...targets, ...paths(each).flatMap((path) => (path.endsWith("*") ? [path] : [path, `${path}@*`]))];
  });
}

function isExact(pattern: string): boolean {
  return alternatives(pattern).every((each) => !isGlob(each.replace(/(^|\/)\*\*$/, "")));
}

export function stackPatterns(stacks: readonly string[]): StackPatterns {
  const included = stacks.filter((pattern) => !pattern.startsWith("!"));
  // A later pattern may take back an exclusion, which a policy cannot say.
  const last = stacks.slice(stacks.findLastIndex((pattern) => !pattern.startsWith("!")) + 1);
  const excluded = last.map((pattern) => pattern.slice(1)).filter(isExact);
  return {
    like: [...new Set(included.flatMap(spellings))],
    notLike: [...new Set(excluded.flatMap(spellings))],
    isExact: included.every(isExact) && included.length + excluded.length === stacks.length,
  };
}

/** Whether a policy with these patterns admits a stack, as a subject spells it. */
export function patternsAdmit({ like, notLike }: StackPatterns, stack: string): boolean {
  // As one name, in which a glob's `*` takes anything. No stack in a subject has a `:`.
  const flat = (text: string): string => `:${text.replaceAll("/", ":")}`;
  const matches = (pattern: string): boolean => glob(flat(pattern))(flat(stack));
  return like.some(matches) && !notLike.some(matches);
}
