import { posix } from "node:path";
import { knownEnvironment } from "../../config/repository/resolve.ts";
import type { Problem } from "../../domain/text/problem.ts";
import type { Settings } from "../../domain/stacks/stack.ts";
import { code } from "../../domain/text/text.ts";
import { breathe } from "../pacing.ts";
import type { Codebase } from "../modules/codebase.ts";
import { extendReach, InputSet } from "../inputs/input-set.ts";
import { managedBlocks } from "../modules/module.ts";
import { at, exactly, isExact, strings } from "../hcl/values.ts";
import { backendOf } from "./backend.ts";
import { edgesOf } from "./edges.ts";
import { engineBlockOf } from "./engine.ts";
import { type Estate, type NoUnit, readEstate } from "./estate.ts";
import { excludersOf } from "./exclude.ts";
import { EXCLUDES_FILE, filterDirectories, FILTERS_FILE } from "./filter-files.ts";
import { followModules } from "./follow.ts";
import { type Reading, readUnit } from "./reading.ts";
import { Trail } from "./trail.ts";
import type { Unit, UnitDescription, Units } from "./unit.ts";
import { hiddenWorkspaceOf } from "./workspace.ts";

export type { Unit, UnitBackend, UnitDescription, UnitEdge, Units } from "./unit.ts";

const UNIT_FILES = ["terragrunt.hcl", "terragrunt.hcl.json"];

const estates = new WeakMap<Codebase, Promise<Estate>>();

function estateOf(codebase: Codebase): Promise<Estate> {
  const estate = estates.get(codebase) ?? readEstate(codebase);
  estates.set(codebase, estate);
  return estate;
}

export async function findUnits(codebase: Codebase): Promise<Units> {
  const { units, used } = await estateOf(codebase);
  return { units: [...units].map(([path, { component }]) => ({ path, generatedBy: component?.top ?? null })), used };
}

/** A slip of the pen can make a unit look like a template or a parent, and that must not read as its removal. */
export async function doubtsAboutRemoval(codebase: Codebase, { path, generatedBy }: Unit): Promise<Problem[]> {
  const { passedOver } = await estateOf(codebase);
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

function readingOf({ units }: Estate, path: string): Reading {
  const reading = units.get(path);
  if (reading === undefined) throw new Error(`${path} is not a Terragrunt unit of this tree.`);
  return reading;
}

/** Units are read before their settings are known. One that asks for a variable that those give is read again. */
async function inEnvironment(reading: Reading, environment: ReadonlyMap<string, string>): Promise<Reading> {
  const { world, trail, directory } = reading.site;
  if (![...environment.keys()].some((name) => trail.variables.has(name))) return reading;
  const own = { ...world, environment, shared: new Map() };
  const again = await world.contents.settle([directory], (path) => readUnit(own, path, reading.component));
  return again.get(directory) ?? reading;
}

/** What a unit's files say of the programs that run it. Null where they say nothing that can be known. */
export async function unitTooling(
  codebase: Codebase,
  path: string,
): Promise<{ binary: string | null; binaryConstraint: string | null; terragruntConstraint: string | null }> {
  const { value } = readingOf(await estateOf(codebase), path);
  return {
    binary: exactly(at(value, "terraform_binary")) ?? null,
    binaryConstraint: exactly(at(value, "terraform_version_constraint")) ?? null,
    terragruntConstraint: exactly(at(value, "terragrunt_version_constraint")) ?? null,
  };
}

/** `files` has the `var_files` of the settings. `watch` and the digest are the caller's. */
export async function describeUnit(codebase: Codebase, unit: Unit, settings: Settings): Promise<UnitDescription> {
  await breathe(codebase.reader.signal);
  const estate = await estateOf(codebase);
  const found = await inEnvironment(readingOf(estate, unit.path), knownEnvironment(settings));
  const trail = new Trail();
  trail.absorb(found.site.trail);
  const reading = { ...found, site: { ...found.site, trail } };

  const inputs = new InputSet(codebase, unit.path);
  // A generated directory may hold committed files too, such as a lock file.
  for (const directory of new Set([reading.home ?? unit.path, unit.path])) inputs.addOwned(directory, "own");
  const own = new Set(inputs.files.keys());
  const { scopes, remoteStates } = await followModules(codebase, reading, settings, inputs);
  const { why: guess } = reading.origins;
  const guessed = [...inputs.files.keys()].filter((path) => !own.has(path) && !trail.paths.has(path));
  const widened = new Map(guess === null ? [] : guessed.map((path) => [path, guess]));
  const edges = edgesOf(estate, reading);
  const excluders = excludersOf(estate, unit.path);
  for (const { site } of excluders) {
    for (const path of [...site.trail.paths.keys(), ...site.trail.widened.keys()]) trail.read(path, "read");
    trail.everything ??= site.trail.everything;
  }
  // An excluder that is filtered out has no say, so its filter files count too.
  for (const { site, component } of [reading, ...excluders]) {
    for (const directory of filterDirectories(site.directory, component?.top ?? null)) {
      for (const file of [EXCLUDES_FILE, FILTERS_FILE].map((name) => posix.join(directory, name))) {
        if (codebase.layout.tree.entries.has(file)) trail.read(file, "read");
      }
    }
  }
  for (const path of settings.varFiles) inputs.addPath(path, "var-file");
  for (const [path, role] of trail.paths) inputs.addPath(path, role);

  for (const [path, why] of trail.widened) {
    const wider = new InputSet(codebase, unit.path);
    wider.addPath(path, "read");
    extendReach(inputs.reach, wider.reach);
    for (const [file, role] of wider.files) {
      inputs.incidental.delete(file);
      if (inputs.files.has(file)) continue;
      inputs.files.set(file, role);
      widened.set(file, why);
    }
  }

  inputs.reach.lazily.push(() =>
    [trail, ...excluders.map(({ site }) => site.trail)].flatMap(({ sought }) => [...sought]),
  );

  const backend = backendOf(reading, scopes, settings.workspace);
  const known = backend !== null && [backend.type, backend.workspace, ...backend.attributes.values()].every(isExact);
  const value = reading.config === undefined ? [] : reading.value;
  const problems = [...trail.problems, ...(trail.ranCommand ? [] : trail.missing), ...inputs.problems];
  return {
    files: inputs.files,
    incidental: inputs.incidental,
    reach: inputs.reach,
    // What a fault leaves unknown must not make it fail every pull request. Its repair changes one of its files.
    everything: problems.length === 0 ? trail.everything : null,
    widened,
    edges,
    excludedBy: excluders.map(({ site, component }) => ({ path: site.directory, generatedBy: component?.top ?? null })),
    autoincluded: reading.config !== undefined && reading.config.autoinclude !== null,
    remoteStates,
    deploys: [
      ...strings(at(value, "terraform", "source")).map((source) => source.replace(/\?.*/s, "")),
      ...scopes.flatMap(({ scope }) => managedBlocks(scope.module)),
    ],
    backend,
    hiddenWorkspace: hiddenWorkspaceOf(value),
    certain: problems.length === 0 && (known || !trail.failed),
    binary: exactly(at(value, "terraform_binary")) ?? null,
    engine: engineBlockOf(unit.path, reading.config),
    problems: [...new Map(problems.map((problem) => [JSON.stringify(problem), problem])).values()],
  };
}
