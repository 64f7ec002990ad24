import { posix } from "node:path";
import type { Settings } from "../../domain/stacks/stack.ts";
import { code } from "../../domain/text/text.ts";
import { unlessTooComplex } from "../hcl/budget.ts";
import { fromCommandLine } from "../hcl/types.ts";
import {
  ANYTHING,
  at,
  definite,
  elementsOf,
  exactly,
  ROOT,
  strings,
  stringsIn,
  union,
  type Values,
} from "../hcl/values.ts";
import { BarePaths } from "../inputs/bare-paths.ts";
import type { Overlay } from "../inputs/data-files.ts";
import type { InputSet } from "../inputs/input-set.ts";
import { rootValues } from "../modules/calls.ts";
import type { Codebase } from "../modules/codebase.ts";
import { dialectOf, type Module } from "../modules/module.ts";
import { Scope } from "../modules/scope.ts";
import { walkModules } from "../modules/walk.ts";
import { remoteStatesOf } from "./backend.ts";
import type { EvaluatedUnit } from "./evaluate-unit.ts";
import { readCommand } from "./evaluation/commands.ts";
import { find } from "./evaluation/context.ts";
import { type Candidate, candidatesOf } from "./module-candidates.ts";
import type { UnitDescription } from "./unit.ts";
import { workspaceOf } from "./workspace.ts";

interface Followed {
  scopes: (Candidate & { scope: Scope })[];
  remoteStates: UnitDescription["remoteStates"];
}

/** Adds the files of the modules that a unit may run, and what those read with the inputs that it gives them. */
export async function followModules(
  codebase: Codebase,
  evaluated: EvaluatedUnit,
  settings: Settings,
  inputs: InputSet,
): Promise<Followed> {
  const { context, origins, value } = evaluated;
  const { findings } = context;
  const [dialect, workspace] = [dialectOf(settings.binary), workspaceOf(value, settings.workspace)];
  const followed: Followed = { scopes: [], remoteStates: [] };
  const inspect = (scope: Scope): void => void followed.remoteStates.push(...remoteStatesOf(scope));
  for (const path of origins.local) inputs.follow(path, "module");

  for (const candidate of await candidatesOf(codebase, evaluated, dialect)) {
    const { module } = candidate;
    const varFiles = [...evaluated.varFiles, ...settings.varFiles];
    const files = await rootValues(codebase, module.directory, { ...settings, varFiles });
    const given = variablesOf(module, evaluated, files.given);
    const walk = { codebase, dialect, workspace, inputs, inspect, overlay: overlayOf(evaluated, module.directory) };
    const role = module.directory === evaluated.home ? "own" : "module";
    const { problems, everything } = await walkModules(module, given, role, walk);
    for (const problem of [...files.problems, ...problems]) findings.problems.add(problem);
    findings.everything ??= everything;
    followed.scopes.push({ scope: Scope.standalone(module, given, workspace), ...candidate });
  }

  // The modules in the unit's own directory are copied over its source, so its own files can call them.
  const { home } = evaluated;
  if (home !== null && codebase.sourcesIn(home).length > 0 && !origins.remote && !origins.local.includes(home)) {
    const walk = { codebase, dialect, workspace, inputs, overlay: overlayOf(evaluated, home) };
    await walkModules(await codebase.module(home, dialect), new Map(), "own", walk);
  }

  if (evaluated.config === undefined) return followed;
  const generated = strings(at(elementsOf(at(value, "generate")), "contents")).filter((text) => text.includes(ROOT));
  readCommand(context, generated);
  if (origins.remote) followRemoteInputs(evaluated, inputs);
  return followed;
}

function overlayOf({ home, value }: EvaluatedUnit, source: string): Overlay {
  const generated = (path: string): Values =>
    elementsOf(at(value, "generate")).flatMap((block) =>
      posix.join(source, exactly(at([block], "path")) ?? ".") === path ? at([block], "contents") : [],
    );
  return { source, home, generated };
}

/** Which variable file applies depends on the command, so a variable may have the value from any that sets it. */
function variablesOf(
  module: Module,
  { value }: EvaluatedUnit,
  fromFiles: ReadonlyMap<string, Values>,
): Map<string, Values> {
  const inputs = at(value, "inputs");
  const extra = elementsOf(at(value, "terraform", "extra_arguments"));
  const words = strings(elementsOf(at(extra, "arguments")));
  const generated = elementsOf(at(value, "generate"))
    .filter((block) => strings(at([block], "path")).some((path) => /\.tfvars(\.json)?$/.test(path)))
    .flatMap((block) => strings(at([block], "contents")));
  const defaults = Scope.standalone(module);
  const given = new Map<string, Values>();
  for (const [name, declared] of module.variables) {
    const assigned = words
      .filter((word) => word.replace(/^--?var[= ]/, "").startsWith(`${name}=`))
      .map((word) => word.slice(word.indexOf(`${name}=`) + name.length + 1));
    const type = declared.get("type");
    const values = union([
      // Terragrunt hands an input over in `TF_VAR_name`, where a number is a string unless the variable has a type.
      at(inputs, name).flatMap((input) => {
        if (typeof input === "string") return fromCommandLine(input, type);
        return [type === undefined && typeof input !== "object" ? String(input) : input];
      }),
      fromFiles.get(name) ?? [],
      [...assigned, ...strings(at(extra, "env_vars", `TF_VAR_${name}`))].flatMap((text) => fromCommandLine(text, type)),
      generated.some((text) => text.includes(name) || /^[ \t]*\uE000/m.test(text)) ? ANYTHING : [],
    ]);
    if (values.length === 0) continue;
    const sure = definite(inputs) !== undefined && !values.includes(null);
    const fallback =
      sure || !declared.has("default") ? [] : unlessTooComplex(() => defaults.attribute(declared, "default"));
    given.set(name, union([values, fallback ?? ANYTHING]));
  }
  return given;
}

/** A module that cannot be seen may read whatever path of the checkout it is given, and the unit's files by their names. */
function followRemoteInputs({ context, value, home }: EvaluatedUnit, inputs: InputSet): void {
  const { disk } = context.tree;
  const given = stringsIn(at(value, "inputs"));
  const bare = new BarePaths();
  for (const text of given) bare.addWithWords(text.replace(/^\.\/(?=.)/, ""));
  for (const path of bare.within(disk.layout, home ?? context.directory)) inputs.addPath(path, "read");
  inputs.sought.lazily.push(bare.sought.bind(bare, home ?? context.directory));
  const texts = given.filter((text) => text.includes(ROOT));
  readCommand(context, texts);
  const paths = texts.filter((text) => text.startsWith(ROOT) && !/[\s\uE000\uE001]/.test(text));
  for (const path of find(context, paths, ".", "passes", (found) => disk.kind(found) === "directory").paths) {
    if (path === ".") context.findings.everything ??= "it gives the repository's root to a remote module";
    else context.findings.read(disk.real(path), "read", `it gives the directory ${code(path)} to a remote module`);
  }
}
