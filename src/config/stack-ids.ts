import { glob } from "./patterns.ts";

export function stackId(path: string, target: string | null): string {
  return target === null ? path : `${path}@${target}`;
}

/** Reads `dir@target`. A directory may have `@` in its name too, so the whole text is always a possible path as well. */
export function splitTarget(text: string): { path: string; target: string } | null {
  const [, path, target] = /^(.*[^/])@([^@/]+)$/s.exec(text) ?? [];
  return path === undefined || target === undefined ? null : { path, target };
}

export function isGlob(pattern: string): boolean {
  return /[*?[{]/.test(pattern);
}

/** A pattern for a directory takes all its targets. Only one with `@` looks at a target's name, which anyone may pick. */
export function stackGlob(pattern: string): (path: string, target: string | null) => boolean {
  const whole = glob(pattern);
  const parts = splitTarget(pattern);
  if (parts === null) return (path) => whole(path);
  const [directory, name] = [glob(parts.path), glob(parts.target)];
  return (path, target) => whole(path) || (target !== null && directory(path) && name(target));
}
