import type { Blocker } from "../blockers/blocker.ts";
import type { NameKind } from "../blockers/wordings/commands.ts";
import { globFault, isGlob } from "../glob/glob.ts";
import { idGlob } from "../glob/stacks.ts";

/** As in planlock.yml. */
const MAX_PATTERN_LENGTH = 500;
/**
 * The server matches the patterns itself, so the work for one command is capped at a fraction of a second. The unit is
 * a visit to one token of a pattern.
 */
const MAX_VISITS = 2_000_000;
/** A character for which the matcher has cached its next state is this much cheaper than a visit. */
const CHARACTERS_PER_VISIT = 4;

/**
 * The id that a name means. `./`, a trailing slash, letter case and the encoding of accents are ignored where only one
 * id then fits.
 */
export function resolveName(name: string, ids: readonly string[]): string | undefined {
  if (ids.includes(name)) return name;
  const path = name.replace(/^\.\/(?=.)/, "").replace(/(?<=.)\/$/, "");
  if (ids.includes(path)) return path;
  const alike = ids.filter((id) => id.normalize().toLowerCase() === path.normalize().toLowerCase());
  return alike.length === 1 ? alike[0] : undefined;
}

/** A leading `!` is text: it must never come to mean "all the others". */
function matching(pattern: string, ids: readonly string[], work: { visits: number }): string[] {
  if (!isGlob(pattern) || pattern.length > MAX_PATTERN_LENGTH || globFault(pattern)) return [];
  const matches = idGlob(pattern, (visits) => (work.visits += visits));
  return ids.filter((id) => (work.visits += id.length / CHARACTERS_PER_VISIT) <= MAX_VISITS && matches(id));
}

export function unknownStack(name: string, choices: readonly string[], among: NameKind): Blocker {
  return { code: "unknown-stack", why: "no-match", name, among, choices };
}

export function directoryOf(id: string): string {
  return id.replace(/@[^@/]*$/, "");
}

/** A directory stands for all its targets. A name that matches nothing is a blocker. It never widens the selection. */
export function select(
  names: readonly string[],
  ids: readonly string[],
  among: NameKind,
): { chosen: Set<string>; blockers: Blocker[] } {
  const chosen = new Set<string>();
  const blockers: Blocker[] = [];
  const directories = [...new Set(ids.map(directoryOf))];
  const work = { visits: 0 };
  for (const name of new Set(names)) {
    const exact = resolveName(name, ids);
    const directory = resolveName(name, directories);
    const named = ids.filter((id) => id === exact || directoryOf(id) === directory);
    const matched = named.length > 0 ? named : matching(name, ids, work);
    if (work.visits > MAX_VISITS)
      return { chosen: new Set(), blockers: [{ code: "unknown-stack", why: "too-costly" }] };
    if (matched.length === 0) blockers.push(unknownStack(name, ids, among));
    for (const id of matched) chosen.add(id);
  }
  return { chosen, blockers };
}

/** The affected stacks that `names` select, or all of them when there is no name. */
export function selectAffected<Each extends { stack: { id: string } }>(
  names: readonly string[],
  all: readonly Each[],
): { chosen: Each[]; blockers: Blocker[] } {
  const ids = all.map(({ stack }) => stack.id);
  const { chosen, blockers } = select(names, ids, "affected");
  return { chosen: all.filter(({ stack }) => names.length === 0 || chosen.has(stack.id)), blockers };
}

/** For a command that takes exactly one stack, and so no pattern or directory. */
export function findAffected<Each extends { stack: { id: string } }>(
  name: string,
  all: readonly Each[],
): Each | Blocker {
  const ids = all.map(({ stack }) => stack.id);
  const id = resolveName(name, ids);
  return all.find(({ stack }) => stack.id === id) ?? unknownStack(name, ids, "affected");
}
