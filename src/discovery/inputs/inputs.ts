import { pathFilter } from "../../config/repository/patterns.ts";
import { modifiedFilter } from "../../config/repository/when-modified.ts";
import type { Layout } from "../git/tree.ts";
import { LISTED } from "../hcl/values.ts";
import { filesForAnyTarget } from "../modules/calls.ts";
import type { Codebase } from "../modules/codebase.ts";
import { dialectOf } from "../modules/module.ts";
import { type Walk, walkModules } from "../modules/walk.ts";
import { yieldToEventLoop } from "../pacing.ts";
import type { Root } from "../roots/root.ts";
import { clashesInEffect } from "../settings/clashes.ts";
import { locationsOf } from "../states/locations.ts";
import { backendOfUnit, withEnvironment } from "../states/state.ts";
import { fingerprint } from "./fingerprint.ts";
import { type FilesRead, InputSet, isConfigFile, SoughtPaths, startOf } from "./input-set.ts";
import { type RemoteState, remoteStatesIn } from "./remote-states.ts";

export interface Inputs extends FilesRead {
  remoteStates: RemoteState[];
  digest: string;
  /** Those of `files` that `when_modified` leaves out. */
  passedOver: ReadonlySet<string>;
  /** The digest without `passedOver`. The stack is affected when this changes. */
  trigger: string;
}

export async function inputsOf(root: Root, codebase: Codebase, treeDigest: () => string): Promise<Inputs> {
  await yieldToEventLoop(codebase.reader.signal);
  const { settings, content, wiring } = root;
  if (content.kind === "targets") {
    const all = await Promise.all(content.samples.map((sample) => inputsOf(sample, codebase, treeDigest)));
    const digestOf = (digests: string[]): string =>
      fingerprint("targets", [...new Set(digests), ...(wiring.workspaces === null ? [] : [wiring.workspaces])]);
    const sought = new SoughtPaths();
    for (const each of all) sought.addAll(each.sought);
    return {
      sought,
      files: new Map(all.flatMap(({ files }) => [...files])),
      everything: all.find(({ everything }) => everything !== null)?.everything ?? null,
      widened: new Map(all.flatMap(({ widened }) => [...widened])),
      remoteStates: all.flatMap(({ remoteStates }) => remoteStates),
      digest: digestOf(all.map(({ digest }) => digest)),
      passedOver: new Set(),
      trigger: digestOf(all.map(({ trigger }) => trigger)),
      // The problems of the other samples are reported by the real targets that have them.
      problems: content.samples[0]?.problems ?? [],
    };
  }

  const inputs = new InputSet(codebase, root.path);
  const { problems, ...found } = await (content.kind === "module"
    ? ofModule(root, content, codebase, inputs)
    : ofUnit(root, content, inputs));
  for (const path of filesForAnyTarget(codebase, settings.varFiles)) inputs.addPath(path, "var-file");
  for (const path of filesForAnyTarget(codebase, settings.backendFiles ?? [])) inputs.addPath(path, "backend-file");
  for (const path of root.tooling.files) inputs.addPath(path, "version");
  if (root.watch.length > 0) {
    const watched = pathFilter(root.watch.map((pattern) => (pattern === "." ? "**" : pattern.replaceAll(LISTED, "*"))));
    for (const path of codebase.layout.tree.entries.keys()) {
      if (watched(path) && (!isConfigFile(path) || root.watch.includes(path))) inputs.addEntry(path, "watch");
    }
  }
  for (const path of listedFiles(root, codebase.layout)) inputs.addEntry(path, "watch");
  inputs.sought.lazily.push(() => soughtBySettings(root));
  const passedOver = root.keys.when_modified ? inputs.incidental : new Set<string>();

  const { binary, workspace, backend, vars, varFiles, env, planEnv, applyEnv, secretVars, source } = settings;
  const digestWith = (files: readonly string[]): string =>
    fingerprint("inputs", {
      id: root.id,
      kind: root.kind,
      files: digestOfFiles(codebase, files),
      tree: found.everything === null ? null : treeDigest(),
      settings: { binary, workspace, backend, vars, varFiles, env, planEnv, applyEnv, secretVars, source },
      tools: [settings.binaryVersion ?? null, settings.terragruntVersion ?? null, settings.engine ?? null],
      ...(settings.backendFiles && { backendFiles: settings.backendFiles }),
      ...(settings.envValues && { envValues: settings.envValues }),
      ...(settings.identity && { identity: settings.identity }),
      ...(root.engineBlob && { engine: root.engineBlob }),
      wiring: { inputs: wiring.inputs, outputs: wiring.outputs, targetsFrom: wiring.targetsFrom },
    });
  const files = [...inputs.files.keys()];
  const digest = digestWith(files);
  return {
    passedOver,
    trigger: passedOver.size === 0 ? digest : digestWith(files.filter((path) => !passedOver.has(path))),
    files: inputs.files,
    sought: inputs.sought,
    digest,
    problems: [...new Set([...problems, ...root.problems, ...clashesInEffect(root), ...inputs.problems])],
    ...found,
  };
}

/** The files that a stack's `when_modified` matches. */
function listedFiles({ path, keys }: Root, layout: Layout): string[] {
  const { matches, starts } = modifiedFilter(path, keys.when_modified ?? []);
  const seen = new Set(starts);
  for (const each of seen) for (const child of layout.children(each)) seen.add(child);
  return [...seen].filter((file) => layout.tree.entries.has(file) && !isConfigFile(file) && matches(file));
}

function soughtBySettings({ path, keys, settings, watch }: Root): string[] {
  const watched = watch.filter((one) => !one.startsWith("!"));
  const patterns = [...watched, ...settings.varFiles, ...(settings.backendFiles ?? [])];
  const engine = settings.engine?.source.startsWith("./") ? [settings.engine.source] : [];
  return [...patterns.map(startOf), ...modifiedFilter(path, keys.when_modified ?? []).starts, ...engine];
}

type Found = Omit<Inputs, "files" | "sought" | "digest" | "passedOver" | "trigger">;

async function ofModule(
  { path, settings }: Root,
  { module, values }: Root["content"] & { kind: "module" },
  codebase: Codebase,
  inputs: InputSet,
): Promise<Found> {
  const remoteStates: RemoteState[] = [];
  const walk: Walk = {
    codebase,
    dialect: dialectOf(settings.binary),
    workspace: settings.workspace ?? "default",
    inputs,
    inspect: (scope) => remoteStates.push(...remoteStatesIn(scope, module.directory, settings)),
  };
  inputs.follow(path, "own");
  const { problems, everything } = await walkModules(module, values.given, "own", walk);
  return { everything, widened: new Map(), remoteStates, problems: [...values.problems, ...problems] };
}

function ofUnit({ path, settings }: Root, { unit }: Root["content"] & { kind: "terragrunt" }, inputs: InputSet): Found {
  for (const [file, role] of unit.files) inputs.files.set(file, role);
  inputs.sought.addAll(unit.sought);
  for (const file of unit.incidental) inputs.incidental.add(file);
  const remoteStates = unit.remoteStates.map(({ backend, outputs }) => {
    const { type, options, names, workspace } = backendOfUnit(backend);
    return { places: locationsOf(path, [type], withEnvironment(options, settings), names, [workspace]), outputs };
  });
  return { everything: unit.everything, widened: unit.widened, remoteStates, problems: unit.problems };
}

export function digestOfFiles({ layout }: Codebase, paths: readonly string[]): string {
  const described = paths.toSorted().map((path) => {
    const entry = layout.tree.entries.get(path);
    return `${entry?.kind} ${entry?.hash} ${path}`;
  });
  return fingerprint("files", described.join("\0"));
}
