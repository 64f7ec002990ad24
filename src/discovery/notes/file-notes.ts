import { posix } from "node:path";
import { isBelow } from "../../config/repository/patterns.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code, some } from "../../domain/text/text.ts";
import type { Change } from "../changes/change.ts";
import { isTerragrunt } from "../modules/codebase.ts";
import { isSource } from "../modules/module.ts";
import type { Root } from "../roots/root.ts";
import type { TreeScan } from "../roots/tree-scan.ts";
import { committedFile } from "../settings/engines.ts";
import { MAX_NAMED } from "./limits.ts";

/** Many units share one block or one version file, and so one note. */
export function toolingNotes(roots: readonly Root[]): Problem[] {
  const notes = roots.flatMap(({ tooling }) => tooling.notes);
  return [...new Map(notes.map((note) => [JSON.stringify(note), note])).values()].slice(0, MAX_NAMED);
}

export function strayNotes({ merged }: Change, unclaimed: readonly string[]): Problem[] {
  const isUnlistedUnit = (path: string): boolean =>
    isTerragrunt(path) && !merged.effectiveConfig.admits(posix.dirname(path));
  const stray = unclaimed.filter(
    (path) =>
      (isSource(path) || isUnlistedUnit(path)) && merged.tree.entries.has(path) && !merged.codebase.ignored(path),
  );
  if (stray.length === 0) return [];
  const listed = merged.effectiveConfig.trusted.raw.autodiscover === false;
  const needed = listed ? "an entry under `stacks` in planlock.yml" : "a `backend` block";
  const directories = some([...new Set(stray.map((path) => posix.dirname(path)))]);
  const summary = `No stack uses the changed configuration in ${directories}, so it is not planned.`;
  const remedy = `Give a root module${listed ? " or a unit" : ""} ${needed}. A module needs nothing: it is planned once a stack calls it.`;
  return [{ summary, remedy, file: stray[0] }];
}

/** In the modules and units at or below a directory. */
export function brokenFiles({ found, roots }: TreeScan, directory: string): Problem[] {
  const problems = [
    ...found.modules.flatMap((module) => (isBelow(module.directory, directory) ? module.problems : [])),
    ...roots.flatMap((root) => (root.unit !== null && isBelow(root.path, directory) ? root.problems : [])),
  ];
  return [
    ...new Map(problems.map((problem) => [`${problem.file} ${problem.line} ${problem.summary}`, problem])).values(),
  ];
}

export function brokenNotes(scan: TreeScan): Problem[] {
  const effect = "What the file reads may be missed until it is repaired.";
  const problems = brokenFiles(scan, ".").slice(0, MAX_NAMED);
  return problems.map((problem) => ({ ...problem, summary: `${problem.summary} ${effect}` }));
}

export function engineFileNotes({ merged, paths }: Change): Problem[] {
  const files = new Set(merged.roots.map(({ settings }) => committedFile(settings.engine)));
  return paths
    .filter((path) => files.has(path))
    .slice(0, MAX_NAMED)
    .map((file) => ({
      summary: `The change to the engine ${code(`./${file}`)} takes effect after the merge.`,
      remedy: "Plans made before then use the default branch's file.",
      file,
    }));
}
