import { posix } from "node:path";
import { knownEnvironment } from "../../config/repository/resolve.ts";
import type { Settings } from "../../domain/stacks/stack.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { at, exactly, isExact, strings } from "../hcl/values.ts";
import { InputSet } from "../inputs/input-set.ts";
import { memoize } from "../memoize.ts";
import type { Codebase } from "../modules/codebase.ts";
import { managedBlocks } from "../modules/module.ts";
import { yieldToEventLoop } from "../pacing.ts";
import { backendOf } from "./backend.ts";
import { edgesOf } from "./edges.ts";
import { engineBlockOf } from "./engine.ts";
import { type EvaluatedUnit, evaluateUnit } from "./evaluate-unit.ts";
import { Findings } from "./evaluation/findings.ts";
import { findExcluders } from "./exclude.ts";
import { EXCLUDES_FILE, filterDirectories, FILTERS_FILE } from "./filter-files.ts";
import { followModules } from "./follow-modules.ts";
import type { Unit, UnitDescription, Units } from "./unit.ts";
import { type UnitIndex, type NoUnit, buildUnitIndex } from "./unit-index.ts";
import { hiddenWorkspaceOf } from "./workspace.ts";

const UNIT_FILES = ["terragrunt.hcl", "terragrunt.hcl.json"];

interface Indexed extends UnitIndex {
  excluders: ReadonlyMap<string, readonly EvaluatedUnit[]>;
}

/** Only a memo, which goes with its codebase: the units of a tree are evaluated once. */
const indexOf = memoize(async (codebase: Codebase): Promise<Indexed> => {
  const built = await buildUnitIndex(codebase);
  return { ...built, excluders: findExcluders(built) };
}, new WeakMap());

function asUnit({ context, component }: EvaluatedUnit): Unit {
  return { path: context.directory, generatedBy: component?.top ?? null };
}

export async function findUnits(codebase: Codebase): Promise<Units> {
  const { units, used } = await indexOf(codebase);
  return { units: [...units.values()].map(asUnit), used };
}

/** A typo can make a unit look like a template or a parent, and that must not read as its removal. */
export async function doubtsAboutRemoval(codebase: Codebase, { path, generatedBy }: Unit): Promise<Problem[]> {
  const { passedOver } = await indexOf(codebase);
  const files = generatedBy === null ? UNIT_FILES.map((name) => posix.join(path, name)) : [generatedBy];
  return files.flatMap((file) => {
    const takenFor = passedOver.get(file);
    return takenFor === undefined ? [] : { ...doubtAbout(file, takenFor), file };
  });
}

function doubtAbout(file: string, takenFor: NoUnit): Problem {
  switch (takenFor) {
    case "idle":
      return {
        summary: `${code(posix.dirname(file))} no longer has a ${code("source")}, an ${code("include")} or a module of its own.`,
        remedy: "Give it one. To remove the unit, delete this file.",
      };
    case "unfilled":
      return {
        summary: `${code(file)} uses ${code("values")}, and nothing gives it any.`,
        remedy: "Commit a terragrunt.values.hcl beside it. To make it a template, move it to another directory.",
      };
    case "parent":
    case "template":
      return {
        summary: `${code(file)} has become a ${takenFor} of other files, so nothing would keep its own state.`,
        remedy: "Let those use a copy in another directory. To remove what it applied, delete this file too.",
      };
  }
}

function unitAt({ units }: UnitIndex, path: string): EvaluatedUnit {
  const evaluated = units.get(path);
  if (evaluated === undefined) throw new Error(`${path} is not a Terragrunt unit of this tree.`);
  return evaluated;
}

/** Units are read before their settings are known. One that asks for a variable that those give is read again. */
async function inEnvironment(
  evaluated: EvaluatedUnit,
  environment: ReadonlyMap<string, string>,
): Promise<EvaluatedUnit> {
  const { tree, findings, directory } = evaluated.context;
  if (![...environment.keys()].some((name) => findings.variables.has(name))) return evaluated;
  const own = { ...tree, environment, shared: new Map() };
  const again = await tree.contents.evaluateAll([directory], (path) => evaluateUnit(own, path, evaluated.component));
  return again.get(directory) ?? evaluated;
}

/** What a unit's files say of the programs that run it. Null where they say nothing that can be known. */
export async function unitTooling(
  codebase: Codebase,
  path: string,
): Promise<{ binary: string | null; binaryConstraint: string | null; terragruntConstraint: string | null }> {
  const { value } = unitAt(await indexOf(codebase), path);
  return {
    binary: exactly(at(value, "terraform_binary")) ?? null,
    binaryConstraint: exactly(at(value, "terraform_version_constraint")) ?? null,
    terragruntConstraint: exactly(at(value, "terragrunt_version_constraint")) ?? null,
  };
}

/** `files` has the `var_files` of the settings. `watch` and the digest are the caller's. */
export async function describeUnit(codebase: Codebase, unit: Unit, settings: Settings): Promise<UnitDescription> {
  await yieldToEventLoop(codebase.reader.signal);
  const index = await indexOf(codebase);
  const found = await inEnvironment(unitAt(index, unit.path), knownEnvironment(settings));
  const findings = new Findings();
  findings.addAll(found.context.findings);
  const evaluated = { ...found, context: { ...found.context, findings } };

  const inputs = new InputSet(codebase, unit.path);
  // A generated directory may hold committed files too, such as a lock file.
  for (const directory of new Set([evaluated.home ?? unit.path, unit.path])) inputs.addOwned(directory, "own");
  const own = new Set(inputs.files.keys());
  const { scopes, remoteStates } = await followModules(codebase, evaluated, settings, inputs);
  const { why: guess } = evaluated.origins;
  const guessed = [...inputs.files.keys()].filter((path) => !own.has(path) && !findings.paths.has(path));
  const widened = new Map(guess === null ? [] : guessed.map((path) => [path, guess]));
  const edges = edgesOf(index, evaluated);
  const excluders = index.excluders.get(unit.path) ?? [];
  for (const { context } of excluders) {
    for (const path of [...context.findings.paths.keys(), ...context.findings.widened.keys()])
      findings.read(path, "read");
    findings.everything ??= context.findings.everything;
  }
  // An excluder that is filtered out has no say, so its filter files count too.
  for (const { path, generatedBy } of [evaluated, ...excluders].map(asUnit)) {
    for (const directory of filterDirectories(path, generatedBy)) {
      for (const file of [EXCLUDES_FILE, FILTERS_FILE].map((name) => posix.join(directory, name))) {
        if (codebase.layout.tree.entries.has(file)) findings.read(file, "read");
      }
    }
  }
  for (const path of settings.varFiles) inputs.addPath(path, "var-file");
  for (const [path, role] of findings.paths) inputs.addPath(path, role);

  for (const [path, why] of findings.widened) {
    const wider = new InputSet(codebase, unit.path);
    wider.addPath(path, "read");
    inputs.sought.addAll(wider.sought);
    for (const [file, role] of wider.files) {
      inputs.incidental.delete(file);
      if (inputs.files.has(file)) continue;
      inputs.files.set(file, role);
      widened.set(file, why);
    }
  }

  inputs.sought.lazily.push(() =>
    [findings, ...excluders.map(({ context }) => context.findings)].flatMap(({ sought }) => [...sought]),
  );

  const backend = backendOf(evaluated, scopes, settings.workspace);
  const known = backend !== null && [backend.type, backend.workspace, ...backend.attributes.values()].every(isExact);
  const value = evaluated.config === undefined ? [] : evaluated.value;
  const problems = [...findings.problems, ...(findings.ranCommand ? [] : findings.missing), ...inputs.problems];
  return {
    files: inputs.files,
    incidental: inputs.incidental,
    sought: inputs.sought,
    // What a fault leaves unknown must not make it fail every pull request. Its repair changes one of its files.
    everything: problems.length === 0 ? findings.everything : null,
    widened,
    edges,
    excludedBy: excluders.map(asUnit),
    autoincluded: evaluated.config !== undefined && evaluated.config.autoinclude !== null,
    remoteStates,
    deploys: [
      ...strings(at(value, "terraform", "source")).map((source) => source.replace(/\?.*/s, "")),
      ...scopes.flatMap(({ scope }) => managedBlocks(scope.module)),
    ],
    backend,
    hiddenWorkspace: hiddenWorkspaceOf(value),
    certain: problems.length === 0 && (known || !findings.failed),
    binary: exactly(at(value, "terraform_binary")) ?? null,
    engine: engineBlockOf(unit.path, evaluated.config),
    problems: [...new Map(problems.map((problem) => [JSON.stringify(problem), problem])).values()],
  };
}
