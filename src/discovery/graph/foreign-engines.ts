import { isDeepStrictEqual } from "node:util";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import type { Root } from "../roots/root.ts";
import type { Graph } from "./graph.ts";

/**
 * Terragrunt reads a dependency's outputs within the reader's own run, and may go on to that unit's dependencies. A run
 * has one engine, so a dependency with another engine is refused.
 */
export function foreignEngines(reader: Root, graph: Graph): Problem[] {
  const read = new Set([reader]);
  for (const root of read) {
    for (const { to, by, reads, guess, where } of graph.edges(root)) {
      if (by !== "Terragrunt" || reads === null) continue;
      read.add(to);
      const { engine } = to.settings;
      if (engine === undefined || isDeepStrictEqual(engine, reader.settings.engine)) continue;
      const summary = `${code(reader.id)} is refused: Terragrunt ${guess ? "may" : "would"} read the outputs of ${code(to.id)} for it without that unit's own engine.`;
      const remedy =
        "Give both the same `engine`, `meta` included, in the default branch's planlock.yml. " +
        "Or replace the `dependency` with `inputs` in planlock.yml, which reads through the upstream's engine.";
      return [{ summary, remedy, ...where() }];
    }
  }
  return [];
}
