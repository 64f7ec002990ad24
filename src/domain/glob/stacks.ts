import type { Matcher, Meter } from "./automaton.ts";
import { glob } from "./glob.ts";

/** Reads `dir@target`. A directory may have `@` in its name too, so the whole text is always a possible path as well. */
export function splitTarget(text: string): { path: string; target: string } | null {
  const [, path, target] = /^(.*[^/])@([^@/]+)$/s.exec(text) ?? [];
  return path === undefined || target === undefined ? null : { path, target };
}

export type StackMatcher = (path: string, target: string | null) => boolean;

/**
 * A pattern for a directory takes all its targets. Only one with `@` looks at a target's name, which anyone may pick.
 * `directories` makes the matcher for a path.
 */
export function stackGlob(pattern: string, directories: (pattern: string) => Matcher = glob): StackMatcher {
  const whole = directories(pattern);
  const parts = splitTarget(pattern);
  if (parts === null) return (path) => whole(path);
  const [directory, name] = [directories(parts.path), glob(parts.target)];
  return (path, target) => whole(path) || (target !== null && directory(path) && name(target));
}

/** For picking among ids that a person sees, in a command or a freeze. The pattern may also match an id as written. */
export function idGlob(pattern: string, meter?: Meter): Matcher {
  const [written, stack] = [glob(pattern, { meter }), stackGlob(pattern, (part) => glob(part, { meter }))];
  return (id) => {
    const parts = splitTarget(id);
    return written(id) || (parts !== null && stack(parts.path, parts.target));
  };
}
