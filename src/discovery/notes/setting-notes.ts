import { isDeepStrictEqual } from "node:util";
import { settingsOf } from "../../config/repository/resolve.ts";
import { StackKeys, ruleKeys } from "../../config/repository/stack-keys.ts";
import { RULE_SETTINGS } from "../../domain/settings/rule-settings.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code, some } from "../../domain/text/text.ts";
import type { Change } from "../changes/change.ts";
import { isConfigFile } from "../inputs/input-set.ts";
import type { DefaultBranch } from "../roots/default-branch.ts";
import { KEPT_ON_A_MOVE } from "../roots/effective-config.ts";
import { namesFor, type Root } from "../roots/root.ts";
import type { TreeScan } from "../roots/tree-scan.ts";
import { MAX_NAMED } from "./limits.ts";

/** What the change does to planlock.yml that does not count yet. `later` is the merged tree under its own file. */
export function settingNotes({ base, merged }: Change, later: TreeScan, file: string): Problem[] {
  const deferred = new Map<string, string[]>();
  const repointed: string[] = [];
  const allKeys = StackKeys.keyof().options;
  for (const root of merged.roots) {
    const [before, after] = [base.ownKeys(root), merged.ownKeys(root)];
    const settable = merged.effectiveConfig.settable(root.path, root.target?.name ?? null);
    const waiting = allKeys.filter(
      (key) => !isDeepStrictEqual(before[key], after[key]) && (key in ruleKeys || settable?.includes(key) === false),
    );
    for (const key of waiting) if (deferred.get(key)?.push(root.id) === undefined) deferred.set(key, [root.id]);
    if (waiting.every((key) => key in ruleKeys) || later.within(root.path).length === 0) continue;
    if (root.state.durable && (later.at(root.id) ?? later.match(root))?.state.id !== root.state.id)
      repointed.push(root.id);
  }

  const notes: Problem[] = [];
  const note = (summary: string, remedy = "Plans made before then use the default branch's value."): void =>
    void notes.push({ summary, remedy, file });
  if (repointed.length > 0) {
    note(
      `Warning: after the merge, these settings point ${some(repointed)} at another state.`,
      "Nothing is moved or destroyed for you. Migrate the state first, or the next plan creates everything again.",
    );
  }
  for (const [key, ids] of deferred) note(`The change to ${code(key)} for ${some(ids)} takes effect after the merge.`);
  for (const key of ["ignore", "autodiscover", "freezes"] as const) {
    if (isDeepStrictEqual(base.own.raw[key] ?? [], merged.own.raw[key] ?? [])) continue;
    const remedy = key === "freezes" ? "Until then, the default branch's freezes hold." : undefined;
    note(`The change to ${code(key)} takes effect after the merge.`, remedy);
  }
  return notes;
}

/** A moved stack runs with what it had, so nothing else would show that the new path gives it something different. */
export function moveNotes({ merged }: Change, defaultBranch: DefaultBranch, file: string): Problem[] {
  const notes = merged.roots.flatMap((root) => {
    const before = merged.effectiveConfig.formerly(root);
    if (before === undefined) return [];
    const later = settingsOf(merged.ownKeys(root), namesFor(root.path, root.target, defaultBranch.context));
    const keys = KEPT_ON_A_MOVE.filter(([, name]) => !isDeepStrictEqual(later[name], root.settings[name]));
    if (keys.length === 0) return [];
    const kept = some(keys.map(([key]) => key));
    return {
      summary:
        before.id === root.id
          ? `${code(root.id)} keeps its ${kept} until the merge, and then gets what its new labels give.`
          : `${code(root.id)} keeps the ${kept} of ${code(before.id)} until the merge, and then gets what its new path is given.`,
      remedy: "To keep them for good, give it the same in planlock.yml.",
      file,
    };
  });
  return notes.slice(0, MAX_NAMED);
}

/** Where the default branch asks for more than the operator allows, or will once the change is merged. */
export function limitNotes(
  change: Change,
  affected: readonly Root[],
  defaultBranch: DefaultBranch,
  file: string,
): Problem[] {
  const { maxDestroyCeiling, minApprovals } = defaultBranch.limits;
  const ceiling = maxDestroyCeiling ?? Infinity;
  const bounds = [
    [RULE_SETTINGS.maxDestroy, `a ceiling of ${maxDestroyCeiling}`, (asked: number) => asked > ceiling],
    [RULE_SETTINGS.approvals, `a minimum of ${minApprovals}`, (asked: number) => asked < minApprovals],
  ] as const;
  const { base, merged, paths } = change;
  const proposing = paths.some(isConfigFile) ? merged.roots : [];
  return bounds.flatMap(([{ key, valueIn }, bound, exceeds]) => {
    const looser = (keys: StackKeys): boolean => {
      const asked = valueIn(keys);
      return asked !== undefined && exceeds(asked);
    };
    const now = affected.filter((root) => looser(defaultBranch.askedFor(root, base)));
    const later = proposing.filter((root) => {
      const keys = merged.ownKeys(root);
      return looser(keys) && valueIn(keys) !== valueIn(base.ownKeys(root));
    });
    const named = [...new Set([...now, ...later].map((root) => root.id))];
    if (named.length === 0) return [];
    return {
      summary: `The operator sets ${bound} for ${code(key)}, which counts in place of the file's value for ${some(named)}.`,
      remedy: "Bring the value within the limit, or ask the operator to change the limit.",
      file,
    };
  });
}
