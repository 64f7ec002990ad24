import { posix } from "node:path";
import type { Settings } from "../../../src/core/stack.ts";
import type { Codebase } from "../codebase.ts";
import { InputSet } from "../input-set.ts";
import { UNKNOWN } from "../values.ts";
import type { Unit, UnitDescription, Units } from "./unit.ts";

export type { Unit, UnitBackend, UnitDescription, UnitEdge, Units } from "./unit.ts";

export async function findUnits(codebase: Codebase): Promise<Units> {
  const files = [...codebase.layout.tree.entries.keys()].filter(
    (path) => /(^|\/)terragrunt\.hcl(\.json)?$/.test(path) && !codebase.ignored(path),
  );
  const paths = [...new Set(files.map((file) => posix.dirname(file)))].toSorted();
  return { units: paths.map((path) => ({ path, generatedBy: null })), used: new Set() };
}

/** `files` has the `var_files` of the settings. `watch` and the digest are the caller's. */
export async function describeUnit(codebase: Codebase, unit: Unit, settings: Settings): Promise<UnitDescription> {
  const inputs = new InputSet(codebase, unit.path);
  inputs.addOwned(unit.path, "own");
  for (const path of settings.varFiles) inputs.addPath(path, "var-file");
  const files = await codebase.parse([...inputs.files.keys()].filter((path) => path.endsWith("terragrunt.hcl")));
  return {
    files: inputs.files,
    everything: "its configuration is not followed",
    widened: new Map(),
    edges: [],
    remoteStates: [],
    backend: { type: UNKNOWN, attributes: new Map(), workspace: settings.workspace ?? "default" },
    certain: true,
    binary: null,
    engine: null,
    problems: files.flatMap(({ fault, path }) => (fault === null ? [] : [{ ...fault, file: path }])),
  };
}
