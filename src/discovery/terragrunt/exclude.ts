import { members } from "../hcl/expression.ts";
import { at, truth } from "../hcl/values.ts";
import { layersOf } from "./config.ts";
import { edgesOf } from "./edges.ts";
import type { Estate } from "./estate.ts";
import type { Reading } from "./reading.ts";
import { Trail } from "./trail.ts";

const found = new WeakMap<Estate, Map<string, Reading[]>>();

/** `exclude_dependencies` reaches the units that a unit names, and not the ones that those name in turn. */
export function excludersOf(estate: Estate, path: string): readonly Reading[] {
  const excluders = found.get(estate) ?? findExcluders(estate);
  found.set(estate, excluders);
  return excluders.get(path) ?? [];
}

function findExcluders(estate: Estate): Map<string, Reading[]> {
  const excluders = new Map<string, Reading[]>();
  for (const reading of [...estate.units.values()].filter(mayExcludeDependencies)) {
    // Finding edges notes what it reads, and a reading's own trail is shared.
    for (const { path } of edgesOf(estate, { ...reading, site: { ...reading.site, trail: new Trail() } })) {
      if (excluders.get(path)?.push(reading) === undefined) excluders.set(path, [reading]);
    }
  }
  return excluders;
}

function mayExcludeDependencies({ config, site: { trail } }: Reading): boolean {
  if (config === undefined) return false;
  // A file that is missing holds no block, so a broken unit does not hold up the units that it depends on.
  const written = layersOf(config).some(({ body }) => members(body).some(([type]) => type === "exclude"));
  if (!written && trail.problems.size > 0) return false;
  return at(config.value, "exclude").some((block) =>
    ["if", "exclude_dependencies"].every((name) =>
      at([block], name).some((flag) => flag !== null && truth([flag]) !== false),
    ),
  );
}
