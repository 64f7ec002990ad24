import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { glob, isBelow } from "../../src/config/patterns.ts";
import { StackKeys, ruleKeys } from "../../src/config/repository.ts";
import { PR_MAY_SET } from "../../src/config/resolve.ts";
import type { Problem } from "../../src/core/problem.ts";
import { code, didYouMean } from "../../src/core/text.ts";
import { isSource } from "./module.ts";
import type { Change } from "./reason.ts";
import { type Authority, place, type Survey } from "./survey.ts";

const MAX_NAMED = 5;

export function some(names: readonly string[]): string {
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : "";
  return names.slice(0, MAX_NAMED).map(code).join(", ") + more;
}

/** What the change does to planlock.yml that does not count yet. */
export async function settingNotes({ base, merged }: Change, authority: Authority, file: string): Promise<Problem[]> {
  const deferred = new Map<string, string[]>();
  const repointed: string[] = [];
  for (const root of merged.roots) {
    const [before, after] = [base.own.keysFor(root.path), merged.own.keysFor(root.path)];
    const waiting = StackKeys.keyof().options.filter(
      (key) =>
        !isDeepStrictEqual(before[key], after[key]) &&
        (key in ruleKeys || !(PR_MAY_SET.includes(key) || authority.isNew(root.path))),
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
  const remedy = "To use it here, merge it first in a pull request of its own.";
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
