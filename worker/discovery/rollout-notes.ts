import { waveOf } from "../../src/config/waves.ts";
import type { Problem } from "../../src/core/problem.ts";
import { code } from "../../src/core/text.ts";
import { filesAt, isData, isRego } from "../policy/files.ts";
import type { Change } from "./reason.ts";
import type { Survey } from "./survey.ts";
import { MAX_NAMED, some } from "./wording.ts";

/** Policies that a change edits, and slips in the rules that it proposes. */
export function policyNotes({ base, merged, paths }: Change, editsConfig: boolean, file: string): Problem[] {
  const used = new Set(
    [base, merged].flatMap(({ codebase, proposals }) =>
      proposals.trusted.policyPaths.flatMap((start) => [...filesAt(codebase.layout, start).files.values()]),
    ),
  );
  const edited = paths.filter((path) => used.has(path) && (isRego(path) || isData(path)));
  const summary = `The change to the policies in ${some(edited)} takes effect after the merge.`;
  const remedy = "Plans made before then are judged by the default branch's. `planlock plan` tries these.";
  return [
    ...(edited.length > 0 ? [{ summary, remedy, file: edited[0] }] : []),
    ...(editsConfig || edited.length > 0 ? slipNotes(merged, file) : []),
  ];
}

/** What is valid in a tree's own planlock.yml, and is still unlikely to be meant. */
export function slipNotes({ own, codebase, roots, pending }: Survey, file: string): Problem[] {
  const missing = own.policyPaths.flatMap((start) => filesAt(codebase.layout, start).missing);
  const [written, filled] = [new Set<string>(), new Set<string>()];
  for (const { path, target } of roots) {
    if (target === null && !pending.has(path)) continue;
    const waves = own.keysFor(path).waves ?? [];
    const name = waveOf(waves, target)?.name;
    if (name !== undefined) filled.add(name);
    for (const wave of waves) (pending.has(path) ? filled : written).add(wave.name);
  }
  return [
    ...missing.slice(0, MAX_NAMED).map((path) => ({
      summary: `${code(path)} is in \`policies\` and is missing, which blocks every plan that it should judge.`,
      remedy: "Commit it, or correct the path.",
      file,
    })),
    ...[...written]
      .filter((name) => !filled.has(name))
      .slice(0, MAX_NAMED)
      .map((name) => ({
        summary: `No target is in the wave ${code(name)}.`,
        remedy: "Check its `match` against the targets' names and labels.",
        file,
      })),
  ];
}
