import { posix } from "node:path";
import { glob } from "../../config/repository/patterns.ts";
import { knownEnvironment } from "../../config/repository/resolve.ts";
import type { Settings } from "../../domain/stacks/stack.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { unlessTooComplex } from "../hcl/budget.ts";
import { eachMember, fromJson, UNREAD } from "../hcl/expression.ts";
import { fromCommandLine } from "../hcl/types.ts";
import { ANYTHING, firstGap, LISTED, plain, strings, union, type Values } from "../hcl/values.ts";
import { type Codebase, isValuesLoadedAlways } from "./codebase.ts";
import { assemble, type Body, dialectOf } from "./module.ts";
import { Scope } from "./scope.ts";

/** The directories, from the root, that a module call may load. Null when that cannot be known. */
export function localSources(scope: Scope, call: Body): string[] | null {
  const sources = call.has("source") ? strings(scope.attribute(call, "source")).map(plain) : [];
  const local = sources.map((source) => source.replaceAll("\\", "/")).filter((source) => /^\.\.?(\/|$)/.test(source));
  if (sources.some((source) => firstGap(source) === 0) || local.some((source) => firstGap(source) !== -1)) return null;
  return local.map((source) => posix.join(scope.module.directory, source));
}

export interface RootValues {
  given: Map<string, Values>;
  problems: Problem[];
}

/** The variables that a root is given, in the binary's order: the last to set one wins. Secrets and `inputs` are not known. */
export async function rootValues(
  codebase: Codebase,
  directory: string,
  settings: Settings,
  inputs: readonly string[] = [],
): Promise<RootValues> {
  const automatic = codebase.layout.children(directory).filter(isValuesLoadedAlways).toSorted();
  const given = await fromEnvironment(codebase, directory, settings);
  const hidden = [...Object.keys(settings.secretVars), ...inputs];
  if (automatic.length + settings.varFiles.length + Object.keys(settings.vars).length + hidden.length === 0)
    return { given, problems: [] };
  const files = await codebase.parse([
    ...automatic.filter((path) => !path.includes(".auto.tfvars")),
    ...automatic.filter((path) => path.includes(".auto.tfvars")),
    ...filesForAnyTarget(codebase, settings.varFiles).filter((path) => codebase.layout.resolve(path).kind === "file"),
  ]);
  const anyTarget = settings.varFiles.some((path) => path.includes(LISTED));
  const scope = Scope.standalone(assemble(directory, []));
  for (const body of [...files.map((file) => file.body), fromJson(settings.vars)]) {
    for (const [name, value] of eachMember(body)) {
      const values =
        (scope.budget.spent || value === UNREAD ? undefined : unlessTooComplex(() => scope.evaluate(value))) ??
        ANYTHING;
      given.set(name, anyTarget ? union([given.get(name) ?? ANYTHING, values]) : values);
    }
  }
  for (const name of hidden) given.set(name, ANYTHING);
  return { given, problems: files.flatMap(({ fault, path }) => (fault === null ? [] : [{ ...fault, file: path }])) };
}

/** `TF_VAR_name` comes before every other source, and after the default. A secret's value is not known. */
async function fromEnvironment(
  codebase: Codebase,
  directory: string,
  settings: Settings,
): Promise<Map<string, Values>> {
  const known = knownEnvironment(settings);
  const given = new Map<string, Values>();
  for (const variable of [...known.keys(), ...Object.keys({ ...settings.env, ...settings.planEnv })]) {
    if (!variable.startsWith("TF_VAR_")) continue;
    const [name, text] = [variable.slice("TF_VAR_".length), known.get(variable)];
    const { variables } = await codebase.module(directory, dialectOf(settings.binary));
    given.set(name, text === undefined ? ANYTHING : fromCommandLine(text, variables.get(name)?.get("type")));
  }
  return given;
}

/** Expands each path that holds the name of a target that is not known yet to every file that it could be. */
export function filesForAnyTarget({ layout }: Codebase, paths: readonly string[]): string[] {
  return paths.flatMap((path) => {
    if (!path.includes(LISTED)) return [path];
    return [...layout.tree.entries.keys()].filter(glob(path.replace(/[*?[\]{}]/g, "?").replaceAll(LISTED, "*")));
  });
}
