import { unfilledIn } from "../../config/repository/cross-checks.ts";
import type { Placeholders } from "../../config/repository/placeholders.ts";
import { settingsOf, watchOf, wiringOf } from "../../config/repository/resolve.ts";
import { stackId } from "../../config/repository/stack-ids.ts";
import type { StackKeys } from "../../config/repository/stack-keys.ts";
import type { Settings } from "../../domain/stacks/stack.ts";
import { rootValues } from "../modules/calls.ts";
import type { Codebase } from "../modules/codebase.ts";
import { dialectOf } from "../modules/module.ts";
import { versionsFor } from "../settings/tooling.ts";
import { readBackendFiles } from "../states/backend-files.ts";
import { identify, identifyUnit, type StateIdentity } from "../states/state.ts";
import { describeUnit } from "../terragrunt/units.ts";
import type { StackDirectory, StackRoot } from "./root.ts";

/** Reads one stack's files under `keys`. `kept` are the settings that the default branch imposes on it. */
export async function buildRoot(
  codebase: Codebase,
  directory: StackDirectory,
  names: Placeholders,
  keys: StackKeys,
  kept: Partial<Settings> = {},
): Promise<StackRoot> {
  const { path } = directory;
  const target = names.target ?? null;
  const pins = { ...keys, binary: kept.binary ?? keys.binary };
  const { settings: versions, ...found } = await versionsFor(codebase, { path, isUnit: directory.unit !== null }, pins);
  const settings = { ...settingsOf(keys, names), ...versions, ...kept };
  const wiring = wiringOf(keys, names);
  const id = stackId(path, target?.name ?? null);
  const common = {
    id,
    path,
    unit: directory.unit,
    target,
    keys,
    names,
    settings,
    wiring,
    watch: watchOf(keys, names),
    // Present already, so that `withEngine` adds no key after its spread.
    engineBlob: undefined,
    tooling: { notes: [], ...found },
  };
  // A stack with an unfilled placeholder in its backend is refused, so the state that it seems to name holds nothing.
  const unfilled =
    unfilledIn({ workspace: keys.workspace, backend: keys.backend, backend_files: keys.backend_files }, names).length >
    0;
  const real = (state: StateIdentity): StateIdentity => (unfilled ? { ...state, durable: false } : state);
  const files = await readBackendFiles(codebase, id, settings);
  // The spreads come last: Node 20 is over ten times slower to add keys after one, and this runs for every stack.
  if (directory.unit !== null) {
    const unit = await describeUnit(codebase, directory.unit, settings);
    return {
      kind: "terragrunt",
      content: { kind: "terragrunt", unit },
      state: real(identifyUnit(path, unit, settings, files)),
      located: unit.backend !== null,
      problems: [...unit.problems, ...files.problems],
      ...common,
      settings: {
        ...settings,
        ...(unit.excludedBy.length > 0 && { excludedBy: unit.excludedBy }),
        ...(unit.autoincluded && { autoincluded: true }),
      },
    };
  }
  const module = await codebase.module(codebase.layout.resolve(path).path, dialectOf(settings.binary));
  const given = wiring.inputs.map(({ variable }) => variable);
  const values = await rootValues(codebase, module.directory, settings, given);
  return {
    kind: "module",
    content: { kind: "module", module, values },
    state: real(identify(path, module, values, settings, files)),
    located: module.backend !== null || settings.source !== null,
    problems: [...module.problems, ...values.problems, ...files.problems],
    ...common,
  };
}
