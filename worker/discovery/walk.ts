import type { Problem } from "../../src/core/problem.ts";
import { code } from "../../src/core/text.ts";
import { localSources } from "./calls.ts";
import type { Codebase } from "./codebase.ts";
import { isPastLimits, TooComplex } from "./hcl/budget.ts";
import type { InputSet, Role } from "./input-set.ts";
import type { Dialect, Module } from "./module.ts";
import type { Reads } from "./reads.ts";
import { Scope } from "./scope.ts";
import type { Values } from "./values.ts";

const MAX_CALLS = 5000;

export interface Walk {
  codebase: Codebase;
  dialect: Dialect;
  workspace: string;
  inputs: InputSet;
  reads: Reads;
  /** Called for each use of each module. */
  inspect?: (scope: Scope) => void;
}

/** Adds a root module's files and those of the local modules that it calls. What they read is left in `reads`. */
export async function walkModules(
  root: Module,
  values: ReadonlyMap<string, Values>,
  role: Role,
  { codebase, dialect, workspace, inputs, reads, inspect }: Walk,
): Promise<Problem[]> {
  const problems: Problem[] = [];
  const seen = new Set<string>();
  let calls = 0;

  async function visit(scope: Scope, callers: readonly string[]): Promise<void> {
    const { directory } = scope.module;
    if (!seen.has(directory)) {
      seen.add(directory);
      const isRoot = callers.length === 0;
      inputs.addOwned(directory, isRoot ? role : "module", isRoot);
      problems.push(...scope.module.problems);
    }
    scope.explore();
    inspect?.(scope);
    for (const call of scope.module.calls.values()) {
      const sources = localSources(scope, call);
      if (sources === null) reads.unknown ??= `${code(directory)} calls a module whose source cannot be known`;
      const given = new Map(
        [...call.keys()].filter((name) => name !== "source").map((name) => [name, scope.argument(call, name)]),
      );
      if (sources?.length === 0) for (const argument of given.values()) reads.mention(argument);
      for (const source of sources ?? []) {
        const { kind, path } = inputs.follow(source, "module");
        if (kind !== "directory" || path === directory || callers.includes(path)) continue;
        if (++calls > MAX_CALLS) throw new TooComplex();
        const child = await codebase.module(path, dialect);
        await visit(new Scope(child, given, workspace, reads), [...callers, directory]);
      }
    }
  }

  try {
    await visit(new Scope(root, values, workspace, reads), []);
  } catch (error) {
    if (!isPastLimits(error)) throw error;
    reads.unknown ??= "its configuration is too large to follow";
  }
  return problems;
}

export async function addReads({ codebase, inputs, reads }: Walk): Promise<void> {
  for (const path of reads.paths) inputs.addPath(path, "read");
  for (const directory of reads.somewhereIn) inputs.addSomeOf(directory);
  for (const { directory, pattern } of reads.globs.values()) inputs.addMatches(directory, pattern, "read");
  for (const { kind, path } of [...reads.templates].map((template) => codebase.layout.resolve(template))) {
    if (kind === "file" && (await codebase.reader.sources.readsFiles(codebase.layout.tree, path))) {
      reads.unknown ??= `its template ${code(path)} reads other files`;
    }
  }
}
