import { posix } from "node:path";
import { glob } from "../../src/config/patterns.ts";
import type { Problem } from "../../src/core/problem.ts";
import type { Settings } from "../../src/core/stack.ts";
import { type Codebase, isValuesLoadedAlways } from "./codebase.ts";
import { fromJson, members } from "./hcl/expression.ts";
import { assemble, type Body } from "./module.ts";
import { Reads, TooComplex } from "./reads.ts";
import { Scope } from "./scope.ts";
import { ANYTHING, firstGap, LISTED, plain, strings, union, type Values } from "./values.ts";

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
  const files = await codebase.parse([
    ...automatic.filter((path) => !path.includes(".auto.tfvars")),
    ...automatic.filter((path) => path.includes(".auto.tfvars")),
    ...varFilesOf(codebase, settings).filter((path) => codebase.layout.resolve(path).kind === "file"),
  ]);
  const assignments = [...files.map(({ body }) => body), fromJson(settings.vars)].flatMap(members);
  const given = new Map<string, Values>();
  const anyTarget = settings.varFiles.some((path) => path.includes(LISTED));
  for (const [name, value] of assignments) {
    const scope = new Scope(assemble(directory, []), new Map(), "default", new Reads(directory));
    const values = unlessTooComplex(() => scope.evaluate(value)) ?? ANYTHING;
    given.set(name, anyTarget ? union([given.get(name) ?? ANYTHING, values]) : values);
  }
  for (const name of [...Object.keys(settings.secretVars), ...inputs]) given.set(name, ANYTHING);
  return { given, problems: files.flatMap(({ fault, path }) => (fault === null ? [] : [{ ...fault, file: path }])) };
}

/** One that is named after a target that is not yet known stands for every file that it could be. */
export function varFilesOf({ layout }: Codebase, { varFiles }: Settings): string[] {
  return varFiles.flatMap((path) => {
    if (!path.includes(LISTED)) return [path];
    return [...layout.tree.entries.keys()].filter(glob(path.replace(/[*?[\]{}]/g, "?").replaceAll(LISTED, "*")));
  });
}

export function unlessTooComplex<T>(evaluate: () => T): T | undefined {
  try {
    return evaluate();
  } catch (error) {
    if (error instanceof TooComplex) return undefined;
    throw error;
  }
}
