import { members } from "../hcl/expression.ts";
import { at, truth } from "../hcl/values.ts";
import { edgesOf } from "./edges.ts";
import type { EvaluatedUnit } from "./evaluate-unit.ts";
import { layersOf } from "./evaluation/config.ts";
import { Findings } from "./evaluation/findings.ts";
import type { UnitIndex } from "./unit-index.ts";

/** For each unit, the units whose `exclude_dependencies` may skip it. That setting reaches only direct dependencies. */
export function findExcluders(index: UnitIndex): Map<string, EvaluatedUnit[]> {
  const excluders = new Map<string, EvaluatedUnit[]>();
  for (const evaluated of [...index.units.values()].filter(mayExcludeDependencies)) {
    // `edgesOf` adds to the findings, and the unit's own are shared by every description of it.
    const context = { ...evaluated.context, findings: new Findings() };
    for (const { path } of edgesOf(index, { ...evaluated, context })) {
      if (excluders.get(path)?.push(evaluated) === undefined) excluders.set(path, [evaluated]);
    }
  }
  return excluders;
}

function mayExcludeDependencies({ config, context: { findings } }: EvaluatedUnit): boolean {
  if (config === undefined) return false;
  // A file that is missing holds no block, so a broken unit does not hold up the units that it depends on.
  const written = layersOf(config).some(({ body }) => members(body).some(([type]) => type === "exclude"));
  if (!written && findings.problems.size > 0) return false;
  return at(config.value, "exclude").some((block) =>
    ["if", "exclude_dependencies"].every((name) =>
      at([block], name).some((flag) => flag !== null && truth([flag]) !== false),
    ),
  );
}
