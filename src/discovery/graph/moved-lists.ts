import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import type { Root } from "../roots/root.ts";
import type { Graph } from "./graph.ts";
import { refOf } from "./links.ts";

/**
 * Refuses a change that moves the source of a `targets_from` to another state. Planlock would read only the new state's
 * list, and so never destroy the targets that only the old list has.
 */
export function movedLists({ base, merged }: { base: Graph; merged: Graph }, removed: readonly Root[]): Problem[] {
  const { scan } = merged;
  const gone = new Set(removed.map(({ state }) => state.id));
  return scan.roots.flatMap((list) => {
    const ref = list.wiring.targetsFrom;
    if (list.kind !== "targets" || ref === null || base.scan.match(list) === undefined) return [];
    const upstreams = merged.names.exact(ref.from);
    if (upstreams.length === 0 || upstreams.some(({ kind }) => kind === "targets")) return [];
    const before = refOf(base, ref).states;
    // A state that is neither removed nor another stack's has only had its address respelled, or never held anything.
    const left = before.some((state) => gone.has(state) || scan.sharing(state).length > 0);
    if (!left || upstreams.some(({ state }) => before.includes(state.id))) return [];
    const { file, line } = scan.own.originOf(list.path, null, ["targets_from"]);
    return {
      summary: `${code(list.path)} takes its targets from ${code(ref.from)}, which this change moves to another state. Targets that only the old list has would be left behind.`,
      remedy: `Write them out under \`targets\` in this pull request, and go back to \`targets_from\` in a later one.`,
      file,
      line,
    };
  });
}
