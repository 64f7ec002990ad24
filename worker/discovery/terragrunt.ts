import { posix } from "node:path";
import type { Problem } from "../../src/core/problem.ts";
import { code, plural } from "../../src/core/text.ts";
import { isTerragrunt } from "./codebase.ts";
import { isConfigFile, isMarkdown } from "./input-set.ts";
import type { Change } from "./reason.ts";
import type { Root, Survey } from "./survey.ts";

const REMEDY = "List it under `ignore` in the default branch's planlock.yml, and apply it by other means.";

function unitsOf({ tree, codebase }: Survey): string[] {
  return [...tree.entries.keys()].filter((path) => isTerragrunt(path) && !codebase.ignored(path));
}

/** Terragrunt is not run, so a change that may bear on a unit must not pass. `unclaimed` are no stack's inputs. */
export function terragruntProblems(
  { base, merged, paths }: Change,
  affected: readonly Root[],
  unclaimed: readonly string[],
): Problem[] {
  // A unit that has become a plain stack is planned as one.
  const gone = unitsOf(base).filter((file) => merged.at(posix.dirname(file)) === undefined);
  const units = new Map([...gone, ...unitsOf(merged)].map((file) => [posix.dirname(file), file]));
  if (units.size === 0) return [];

  const counts = (path: string): boolean => !merged.codebase.ignored(path) && !isMarkdown(path) && !isConfigFile(path);
  const directories = [...units.keys()];
  // A terragrunt.hcl with units beneath it is their parent, and owns no other files.
  const isLeaf = (directory: string): boolean =>
    !directories.some((other) => other !== directory && (directory === "." || other.startsWith(`${directory}/`)));
  const unitOf = (path: string): string | undefined => {
    const owner = (merged.tree.entries.has(path) ? merged : base).codebase.ownerOf(path);
    return units.has(owner) && (isTerragrunt(path) || isLeaf(owner)) ? units.get(owner) : undefined;
  };
  const touched = new Set([...paths.filter(counts).map(unitOf), ...affected.map((root) => units.get(root.path))]);
  const shared = unclaimed.filter(
    (path) =>
      counts(path) &&
      unitOf(path) === undefined &&
      /\.(hcl|tf|tofu|tfvars)(\.json)?$/.test(path) &&
      !/(^|\/)\.[^/]*$/.test(path),
  );
  return [
    ...[...touched]
      .filter((file) => file !== undefined)
      .map((file) => ({
        summary: `${code(posix.dirname(file))} is a Terragrunt unit, and this version cannot plan those.`,
        remedy: REMEDY,
        file,
      })),
    ...shared.map((file) => ({
      summary: `${code(file)} may be used by Terragrunt units, and this version cannot plan those.`,
      remedy: "List the units under `ignore` in the default branch's planlock.yml, and apply them by other means.",
      file,
    })),
  ];
}

export function terragruntNotes(survey: Survey): Problem[] {
  const units = unitsOf(survey);
  if (units.length === 0) return [];
  const summary = `This version does not plan Terragrunt, and the repository has ${plural(units.length, "Terragrunt file")}.`;
  return [{ summary, remedy: "List their directories under `ignore` in planlock.yml.", file: units[0] }];
}
