import type { Problem } from "../../domain/text/problem.ts";
import { code, some } from "../../domain/text/text.ts";
import type { Edge } from "../graph/edges.ts";
import type { Graph } from "../graph/graph.ts";
import { dialectOf } from "../modules/module.ts";
import type { Fault } from "../roots/fault.ts";
import type { Root } from "../roots/root.ts";
import { MAX_NAMED } from "./limits.ts";

export function faultNotes(faults: readonly Fault[]): Problem[] {
  return faults.slice(0, MAX_NAMED).map(({ problem }) => {
    const found = problem();
    return { ...found, remedy: `${found.remedy} It blocks only the changes that affect those stacks.` };
  });
}

function circularNotes(graph: Graph, roots: readonly Root[]): Problem[] {
  const readers = roots.filter((root) => graph.edges(root).some(({ circular }) => circular)).map(({ id }) => id);
  if (readers.length === 0) return [];
  const summary = `The \`terraform_remote_state\` reads of ${some(readers)} go round in a circle, so they give no order. Each is planned from the states as they are.`;
  const remedy =
    "If an apply changes an output that one of them reads, that one is planned again. `depends_on` gives them an order.";
  return [{ summary, remedy }];
}

/** Where the graph rests on a guess, or on a target that is yet to come. */
export function edgeNotes(graph: Graph, roots: readonly Root[]): Problem[] {
  const guessed = (edges: readonly Edge[]): string[] => [
    ...new Set(edges.flatMap(({ guess, to }) => (guess ? [to.id] : []))),
  ];
  const notes = roots.flatMap((root) => {
    if (root.kind === "targets") return [];
    const [kept, dropped] = [guessed(graph.edges(root)), guessed(graph.dropped(root))];
    if (kept.length + dropped.length === 0) return [];
    const effects = [
      ...(kept.length > 0 ? [`It is taken to come after ${some(kept)}.`] : []),
      ...(dropped.length > 0 ? [`It is not linked to ${some(dropped)}, which would make a cycle.`] : []),
    ];
    return {
      summary: `It cannot be told for sure which stacks ${code(root.id)} reads. ${effects.join(" ")}`,
      remedy: [...graph.edges(root), ...graph.dropped(root)].some(({ guess, by }) => guess && by !== "Terragrunt")
        ? "Spell out the state's location on both sides, or pass the values with `inputs`."
        : "Nothing is needed if that is right. A `dependency` with a plain `config_path` in this repository leaves no doubt.",
    };
  });
  const unlisted = roots.flatMap((root) =>
    graph
      .edges(root)
      .filter(({ to, guess }) => !guess && to.kind === "targets" && !graph.scan.pending.has(to.path))
      .map(({ to, where }) => () => ({
        summary: `${code(root.id)} needs a target of ${code(to.path)} that its list does not have.`,
        remedy: "Check the name, or add it to the list.",
        ...where(),
      })),
  );
  return [
    ...notes.slice(0, MAX_NAMED),
    ...circularNotes(graph, roots),
    ...unlisted.slice(0, MAX_NAMED).map((note) => note()),
  ];
}

export function binaryNotes(roots: readonly Root[]): Problem[] {
  const overruled = roots.filter(
    ({ content, settings }) =>
      content.kind === "terragrunt" &&
      content.unit.binary !== null &&
      dialectOf(content.unit.binary) !== dialectOf(settings.binary),
  );
  const [first] = overruled;
  if (first === undefined) return [];
  const summary = `\`terraform_binary\` names another binary than the one that runs ${some(overruled.map(({ id }) => id))}, which \`binary\`, a version file or the default branch chose.`;
  const remedy = `Set \`binary\` in planlock.yml. For ${code(first.id)} it is now ${code(first.settings.binary)}.`;
  return [{ summary, remedy }];
}
