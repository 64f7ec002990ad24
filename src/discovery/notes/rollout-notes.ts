import { waveOf } from "../../config/repository/waves.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code, some } from "../../domain/text/text.ts";
import type { Change } from "../changes/change.ts";
import { filesAt, isData, isRego } from "../inputs/policy-files.ts";
import type { Root } from "../roots/root.ts";
import type { TreeScan } from "../roots/tree-scan.ts";
import { MAX_NAMED } from "./limits.ts";

/** Notes on the policies that a change edits, on missing policies and on empty waves. */
export function policyNotes(
  { base, merged, paths }: Change,
  affected: readonly Root[],
  editsConfig: boolean,
  file: string,
): Problem[] {
  const used = new Set(
    [base, merged].flatMap(({ codebase, effectiveConfig }) =>
      effectiveConfig.trusted.policyPaths.flatMap((start) => [...filesAt(codebase.layout, start).files.values()]),
    ),
  );
  const edited = paths.filter((path) => used.has(path) && (isRego(path) || isData(path)));
  const summary = `The change to the policies in ${some(edited)} takes effect after the merge.`;
  const remedy = "Plans made before then are judged by the default branch's. `planlock plan` tries these.";
  return [
    ...(edited.length > 0 ? [{ summary, remedy, file: edited[0] }] : []),
    ...(editsConfig || edited.length > 0 ? missingPolicyNotes(merged, file) : []),
    ...emptyWaveNotes(merged, editsConfig ? merged.roots : affected, file),
  ];
}

/** Notes on what is valid in a tree's own planlock.yml, but is probably a mistake. */
export function likelyMistakeNotes(scan: TreeScan, file: string): Problem[] {
  return [...missingPolicyNotes(scan, file), ...emptyWaveNotes(scan, scan.roots, file)];
}

function missingPolicyNotes({ own, codebase }: TreeScan, file: string): Problem[] {
  const missing = own.policyPaths.flatMap((start) => filesAt(codebase.layout, start).missing);
  return missing.slice(0, MAX_NAMED).map((path) => ({
    summary: `${code(path)} is in \`policies\` and is missing, which blocks every plan that it should judge.`,
    remedy: "Commit it, or correct the path.",
    file,
  }));
}

/** Directories may share a wave that only some of them fill, so it is empty only if all that have it leave it so. */
function emptyWaveNotes({ own, roots, pending }: TreeScan, about: readonly Root[], file: string): Problem[] {
  const directories = new Set(about.map(({ path }) => path));
  const [written, filled] = [new Map<string, string>(), new Set<string>()];
  for (const { path, target } of roots) {
    if (target === null && !pending.has(path)) continue;
    const waves = own.keysFor(path).waves ?? [];
    const taken = waveOf(waves, target)?.name;
    for (const { name, match } of waves) {
      const key = JSON.stringify([name, match]);
      if (pending.has(path) || name === taken) filled.add(key);
      else if (directories.has(path)) written.set(key, name);
    }
  }
  const empty = new Set([...written].flatMap(([key, name]) => (filled.has(key) ? [] : name)));
  return [...empty].slice(0, MAX_NAMED).map((name) => ({
    summary: `No target is in the wave ${code(name)}.`,
    remedy: "Check its `match` against the targets' names and labels.",
    file,
  }));
}
