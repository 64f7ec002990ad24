import { posix } from "node:path";
import { isBelow } from "../../config/repository/patterns.ts";
import { members } from "../hcl/expression.ts";
import { at, elementsOf, entriesOf, isExact, itemsOf, stringsIn, truth, type Values } from "../hcl/values.ts";
import type { EvaluatedUnit } from "./evaluate-unit.ts";
import { type Config, layersOf } from "./evaluation/config.ts";
import { find } from "./evaluation/context.ts";
import { MAX_CANDIDATES } from "./evaluation/file-functions.ts";
import { outputsRead } from "./references.ts";
import type { UnitEdge } from "./unit.ts";
import type { UnitIndex } from "./unit-index.ts";

type Edge = Omit<UnitEdge, "path">;

const ORDER_ONLY: Pick<Edge, "kind" | "outputs"> = { kind: "order", outputs: [] };

export function edgesOf(index: UnitIndex, evaluated: EvaluatedUnit): UnitEdge[] {
  const { context, config, component, home } = evaluated;
  const edges: UnitEdge[] = [];
  const add = (paths: Values, base: string, edge: Edge): void => {
    const isUpstream = (path: string): boolean => index.units.has(path) || index.stacks.has(path);
    const directoryOf = (path: string): string => {
      if (isUpstream(path)) return path;
      const named = /(^|\/)[^/]*\.hcl(\.json)?$/.test(path) ? posix.dirname(path) : path;
      return context.tree.disk.layout.resolve(named).path;
    };
    const certain = edge.certain && paths.length === 1 && paths.every(isExact);
    const wanted = (path: string): boolean => certain || isUpstream(directoryOf(path));
    const found = find(context, paths, base, "names as a dependency", wanted);
    const directories = [...new Set(found.paths.map(directoryOf))];
    const upstreams = directories.filter((path) => certain || path !== context.directory);
    if (upstreams.length > MAX_CANDIDATES) context.findings.everything ??= found.why;
    for (const path of upstreams.length > MAX_CANDIDATES ? [] : upstreams) {
      const members = index.units.has(path) ? undefined : index.stacks.get(path);
      const outputs = members === undefined || edge.kind === "order" ? edge.outputs : null;
      for (const upstream of members?.filter((unit) => unit !== context.directory) ?? [path]) {
        edges.push({ path: upstream, ...edge, outputs, certain });
      }
    }
  };

  for (const owner of [...(config === undefined ? [] : [config]), ...context.findings.configs]) {
    const layers = layersOf(owner);
    const bodies = layers.map(({ body }) => body);
    const own = owner === config;
    // An exposed include has its dependencies read even when it is not merged.
    const unmerged = owner.includes.filter(({ strategy }) => strategy === "no_merge").flatMap(({ configs }) => configs);
    for (const { value } of [owner, ...unmerged]) {
      for (const [label, block] of entriesOf(at(value, "dependency"))) {
        // A remote unit's own file may use any output.
        const outputs = own && home !== null ? outputsRead(bodies, ["dependency", label, "outputs"]) : null;
        const enabled = at(block, "enabled").length === 0 || truth(at(block, "enabled"));
        if (enabled === false || (value !== owner.value && outputs?.length === 0)) continue;
        const order = truth(at(block, "skip_outputs")) === true;
        const certain = enabled === true && value.length === 1;
        const reads: Pick<Edge, "kind" | "outputs"> = order ? ORDER_ONLY : { kind: "outputs", outputs };
        add(at(block, "config_path"), owner.directory, { ...reads, certain, ...placeOf(layers, "dependency", label) });
      }
    }
    const paths = own ? at(owner.value, "dependencies", "paths") : [];
    const listed = itemsOf(paths);
    for (const path of listed ?? [elementsOf(paths)]) {
      add(path, owner.directory, { ...ORDER_ONLY, certain: listed !== undefined, ...placeOf(layers, "dependencies") });
    }
  }

  if (home === null && component?.kind === "unit") {
    const paths = stringsIn(component.values ?? []).filter((text) => isExact(text) && /^(\.\.\/|\uE002)/.test(text));
    const file = component.top;
    for (const path of paths) {
      const place = context.tree.disk.locate(path, context.directory);
      if (place.kind !== "exact" || isBelow(context.directory, place.path)) continue;
      add([path], context.directory, { kind: "outputs", outputs: null, certain: false, file });
    }
  }
  return combine(edges);
}

function placeOf(layers: readonly Config[], type: string, label?: string): { file: string; line?: number } {
  for (const { body, file } of layers) {
    for (const [name, block] of members(body)) {
      if (name !== type || (label !== undefined && !members(block).some(([key]) => key === label))) continue;
      return block.kind === "object" && block.line !== undefined ? { file, line: block.line } : { file };
    }
  }
  return { file: layers[0]?.file ?? "" };
}

/** One edge for each upstream. */
function combine(edges: readonly UnitEdge[]): UnitEdge[] {
  const byPath = new Map<string, UnitEdge>();
  for (const edge of edges) {
    const other = byPath.get(edge.path) ?? edge;
    byPath.set(edge.path, {
      ...(other.kind === "outputs" ? other : edge),
      outputs: other.outputs && edge.outputs && [...new Set([...other.outputs, ...edge.outputs])].toSorted(),
      certain: other.certain || edge.certain,
    });
  }
  return [...byPath.values()];
}
