import picomatch from "picomatch";
import type { Blocker } from "./blocker.ts";
import { code, didYouMean, shorten } from "./text.ts";

const MAX_WILDCARDS = 6;

/** The id that a name means, forgiving `./`, a trailing slash and letter case where that leaves no doubt. */
export function resolveName(name: string, ids: readonly string[]): string | undefined {
  if (ids.includes(name)) return name;
  const path = name.replace(/^\.\/(?=.)/, "").replace(/(?<=.)\/$/, "");
  if (ids.includes(path)) return path;
  const alike = ids.filter((id) => id.toLowerCase() === path.toLowerCase());
  return alike.length === 1 ? alike[0] : undefined;
}

/** Only `*`, `**` and `?` are wildcards, and few of them: a leading `!` must never come to mean "all the others". */
function matching(pattern: string, ids: readonly string[]): string[] {
  const wildcards = pattern.match(/\*+|\?/g)?.length ?? 0;
  if (wildcards === 0 || wildcards > MAX_WILDCARDS) return [];
  const matches = picomatch(pattern.replace(/[!()[\]{}+@|\\]/g, "\\$&"), { dot: true });
  return ids.filter((id) => matches(id));
}

export function unknownStack(name: string, ids: readonly string[], among: string): Blocker {
  const some = ids.slice(0, 10).map(code).join(", ");
  const listed = ids.length === 0 ? "There is none." : `Choose from ${some}${ids.length > 10 ? " and others" : ""}.`;
  return {
    code: "unknown-stack",
    summary: `${code(shorten(name, 200))} names no ${among}.`,
    remedy: didYouMean(name, ids) || listed,
  };
}

export function directoryOf(id: string): string {
  return id.replace(/@[^@/]*$/, "");
}

/** A directory stands for all its targets. A name that matches nothing is a blocker. It never widens the selection. */
export function select(
  names: readonly string[],
  ids: readonly string[],
  among: string,
): { chosen: Set<string>; blockers: Blocker[] } {
  const chosen = new Set<string>();
  const blockers: Blocker[] = [];
  for (const name of new Set(names)) {
    const exact = resolveName(name, ids);
    const directory = resolveName(name, [...new Set(ids.map(directoryOf))]);
    const named = ids.filter((id) => id === exact || directoryOf(id) === directory);
    const matched = named.length > 0 ? named : matching(name, ids);
    if (matched.length === 0) blockers.push(unknownStack(name, ids, among));
    for (const id of matched) chosen.add(id);
  }
  return { chosen, blockers };
}
