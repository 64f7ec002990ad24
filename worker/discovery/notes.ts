import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { glob, isBelow } from "../../src/config/patterns.ts";
import { StackKeys, ruleKeys } from "../../src/config/repository.ts";
import { settingsOf } from "../../src/config/resolve.ts";
import type { Problem } from "../../src/core/problem.ts";
import { code, didYouMean } from "../../src/core/text.ts";
import { isConfigFile } from "./input-set.ts";
import { isSource } from "./module.ts";
import type { Change } from "./reason.ts";
import { type Authority, KEPT_ON_A_MOVE, place, type Root, type Survey } from "./survey.ts";

const MAX_NAMED = 5;

export function some(names: readonly string[]): string {
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : "";
  return names.slice(0, MAX_NAMED).map(code).join(", ") + more;
}

/** What the change does to planlock.yml that does not count yet. */
export async function settingNotes({ base, merged }: Change, authority: Authority, file: string): Promise<Problem[]> {
  const deferred = new Map<string, string[]>();
  const repointed: string[] = [];
  const { prMaySet } = authority.limits;
  for (const root of merged.roots) {
    const [before, after] = [base.own.keysFor(root.path), merged.own.keysFor(root.path)];
    const waiting = StackKeys.keyof().options.filter(
      (key) =>
        !isDeepStrictEqual(before[key], after[key]) &&
        (key in ruleKeys || !(prMaySet.includes(key) || authority.isNew(root.path))),
    );
    for (const key of waiting) deferred.set(key, [...(deferred.get(key) ?? []), root.path]);
    if (waiting.every((key) => key in ruleKeys)) continue;
    const later = await place(merged.codebase, root.path, after, authority.context);
    if (root.state.durable && later.state.id !== root.state.id) repointed.push(root.path);
  }

  const notes: Problem[] = [];
  if (repointed.length > 0) {
    notes.push({
      summary: `Warning: after the merge, these settings point ${some(repointed)} at another state.`,
      remedy:
        "Nothing is moved or destroyed for you. Migrate the state first, or the next plan creates everything again.",
      file,
    });
  }
  const remedy = "Plans made before then use the default branch's value.";
  for (const [key, paths] of deferred) {
    notes.push({
      summary: `The change to ${code(key)} for ${some(paths)} takes effect after the merge.`,
      remedy,
      file,
    });
  }
  if (!isDeepStrictEqual(base.own.raw.ignore ?? [], merged.own.raw.ignore ?? [])) {
    notes.push({ summary: "The change to `ignore` takes effect after the merge.", remedy, file });
  }
  return notes;
}

/** A moved stack runs with what it had, so nothing else would show that the new path gives it something different. */
export function moveNotes({ merged }: Change, authority: Authority, file: string): Problem[] {
  const notes = merged.roots.flatMap((root) => {
    const before = authority.movedFrom(root);
    if (before === undefined) return [];
    const later = settingsOf(merged.own.keysFor(root.path), { ...authority.context, stack: root.path });
    const keys = KEPT_ON_A_MOVE.filter(([, name]) => !isDeepStrictEqual(later[name], root.settings[name]));
    if (keys.length === 0) return [];
    const kept = some(keys.map(([key]) => key));
    return {
      summary: `${code(root.path)} keeps the ${kept} of ${code(before.path)} until the merge, and then gets what its new path is given.`,
      remedy: "To keep them for good, give the new path the same in planlock.yml.",
      file,
    };
  });
  return notes.slice(0, MAX_NAMED);
}

/** Where the default branch asks for more than the operator allows, or will once the change is merged. */
export function limitNotes(change: Change, affected: readonly Root[], authority: Authority, file: string): Problem[] {
  const { maxDestroyCeiling, minApprovals } = authority.limits;
  const bounds = [
    ["max_destroy", `a ceiling of ${maxDestroyCeiling}`, (asked: number) => asked > (maxDestroyCeiling ?? Infinity)],
    ["approvals", `a minimum of ${minApprovals}`, (asked: number) => asked < minApprovals],
  ] as const;
  const { base, merged, paths } = change;
  const proposing = paths.some(isConfigFile) ? merged.roots : [];
  return bounds.flatMap(([key, bound, exceeds]) => {
    const looser = (keys: StackKeys): boolean => keys[key] !== undefined && exceeds(keys[key]);
    const now = affected.filter((root) => looser(authority.askedFor(root, base)));
    const later = proposing.filter(({ path }) => {
      const keys = merged.own.keysFor(path);
      return looser(keys) && keys[key] !== base.own.keysFor(path)[key];
    });
    const named = [...new Set([...now, ...later].map((root) => root.path))];
    if (named.length === 0) return [];
    return {
      summary: `The operator sets ${bound} for ${code(key)}, which counts in place of the file's value for ${some(named)}.`,
      remedy: "Bring the value within the limit, or ask the operator to change the limit.",
      file,
    };
  });
}

/** A slip in a `path` would leave a stack without its rules. */
export function unmatchedNotes(survey: Survey, file: string): Problem[] {
  const paths = survey.roots.map((root) => root.path);
  return [...survey.own.named]
    .filter((pattern) => !paths.some(glob(pattern)))
    .slice(0, MAX_NAMED)
    .map((pattern) => ({
      summary: `The entry for ${code(pattern)} matches no stack.`,
      remedy: paths.some((path) => isBelow(path, pattern))
        ? `Write ${code(posix.join(pattern, "**"))} for the stacks below it.`
        : didYouMean(pattern, paths) || "Correct its `path`, or remove it.",
      file,
    }));
}

export function strayNotes({ merged }: Change, unclaimed: readonly string[]): Problem[] {
  const stray = unclaimed.filter(
    (path) => isSource(path) && merged.tree.entries.has(path) && !merged.codebase.ignored(path),
  );
  if (stray.length === 0) return [];
  return [
    {
      summary: `No stack uses the changed configuration in ${some([...new Set(stray.map((path) => posix.dirname(path)))])}, so it is not planned.`,
      remedy: "Give a root module a `backend` block. A module needs nothing: it is planned once a stack calls it.",
      file: stray[0],
    },
  ];
}

export function brokenNotes(survey: Survey): Problem[] {
  return survey.found.modules
    .flatMap((module) => module.problems)
    .slice(0, MAX_NAMED)
    .map((problem) => ({
      ...problem,
      summary: `${problem.summary} What the file reads may be missed until it is repaired.`,
    }));
}
