import { unfilledIn } from "../../config/repository/cross-checks.ts";
import type { Placeholders, Target } from "../../config/repository/placeholders.ts";
import type { StackKeys } from "../../config/repository/stack-keys.ts";
import { settingsOf, watchOf, type Wiring, wiringOf } from "../../config/repository/resolve.ts";
import { stackId } from "../../config/repository/stack-ids.ts";
import type { Problem } from "../../domain/text/problem.ts";
import type { Settings } from "../../domain/stacks/stack.ts";
import { readBackendFiles } from "../states/backend-files.ts";
import { rootValues, type RootValues } from "../modules/calls.ts";
import type { Codebase, Reader } from "../modules/codebase.ts";
import { dialectOf, type Module } from "../modules/module.ts";
import type { scanDefaultBranch } from "./scan-tree.ts";
import { identify, identifyUnit, type StateIdentity } from "../states/state.ts";
import { describeUnit, type Unit, type UnitDescription } from "../terragrunt/units.ts";
import { versionsFor } from "../settings/tooling.ts";
import type { StackOrList } from "../../domain/stacks/target-list.ts";

export interface Context extends Reader {
  owner: string;
  repo: string;
  /** Stands in for `scanDefaultBranch`, where an earlier request may have done the work. */
  scanDefaultBranch?: typeof scanDefaultBranch;
}

/** A directory that holds one stack, or one for each of its targets. */
export interface StackDirectory {
  path: string;
  unit: Unit | null;
}

/** A stack as one tree has it. */
export interface Root {
  id: string;
  path: string;
  directory: StackDirectory;
  target: Target | null;
  kind: StackOrList["kind"];
  /** The keys that count for it, before placeholders are filled. */
  keys: StackKeys;
  names: Placeholders;
  settings: Settings;
  wiring: Wiring;
  watch: string[];
  state: StateIdentity;
  content:
    | { kind: "module"; module: Module; values: RootValues }
    | { kind: "terragrunt"; unit: UnitDescription }
    /** The samples stand for whatever targets the list may give. A list of workspaces has the state id of `default`. */
    | { kind: "targets"; samples: Root[]; defaultState?: string };
  /** Whether anything says where its state is. If not, it has never been applied. */
  located: boolean;
  /** Faults in its files that may hide where its state is. */
  problems: Problem[];
  /** What keeps it from being planned, while the other stacks of a change go ahead. */
  blocked?: Problem;
  /** Of its engine and versions: the files that decided, what keeps it from being planned, and what does not count. */
  tooling: { files: string[]; problems: Problem[]; notes: Problem[] };
  /** The hash of a `./` engine's file on the default branch, whatever this tree has there. */
  engineBlob?: string | undefined;
}

export function hasState({ kind, state }: Root): boolean {
  return kind !== "targets" && state.durable;
}

export function namesFor(path: string, target: Target | null, { owner, repo }: Context): Placeholders {
  return { stack: path, owner, repo, target };
}

export async function buildRoot(
  codebase: Codebase,
  directory: StackDirectory,
  names: Placeholders,
  keys: StackKeys,
  kept: Partial<Settings> = {},
): Promise<Root> {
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
    directory,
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
  // Such a stack is refused, so nothing can be in the state that its settings seem to name.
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
