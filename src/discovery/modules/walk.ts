import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { isPastLimits, TooComplex, unlessTooComplex } from "../hcl/budget.ts";
import type { Values } from "../hcl/values.ts";
import { DataFiles, layersOf, type Overlay } from "../inputs/data-files.ts";
import type { InputSet, Role } from "../inputs/input-set.ts";
import { Reads } from "../inputs/reads.ts";
import { localSources } from "./calls.ts";
import type { Codebase } from "./codebase.ts";
import type { Dialect, Module } from "./module.ts";
import { ModuleContents } from "./module-contents.ts";
import { Scope } from "./scope.ts";

const MAX_CALLS = 5000;
/** How many data files may lead one to the next. */
const MAX_ROUNDS = 20;

export interface Walk {
  codebase: Codebase;
  dialect: Dialect;
  workspace: string;
  inputs: InputSet;
  overlay?: Overlay;
  /** Called for each use of each module. */
  inspect?: (scope: Scope) => void;
}

/** One evaluation of a root module and of all that it calls. */
interface Pass {
  reads: Reads;
  scopes: Scope[];
  sources: Set<string>;
  complete: boolean;
}

/**
 * Adds a root module's files, those of the local modules that it calls, and what all these read.
 * `everything` is why any file might be read, as a clause.
 */
export async function walkModules(
  root: Module,
  values: ReadonlyMap<string, Values>,
  role: Role,
  walk: Walk,
): Promise<{ problems: Problem[]; everything: string | null }> {
  const { inputs, inspect } = walk;
  const files = new DataFiles(walk.codebase, walk.overlay);
  const withData = async (follows: boolean): Promise<Pass> => {
    for (let round = 1; ; round++) {
      const pass = await evaluate(root, values, walk, files, follows);
      if (!(await files.load())) return pass;
      if (round === MAX_ROUNDS) return { ...pass, complete: false };
    }
  };
  // Large data can use up the budget that the code alone stays within.
  const followed = await withData(true);
  const { reads, scopes, sources, complete } = followed.complete || !files.used ? followed : await withData(false);

  const modules = new Set(scopes.map(({ module }) => module));
  for (const module of modules) inputs.addOwned(module.directory, module === root ? role : "module", module === root);
  for (const source of sources) inputs.follow(source, "module");
  // What was reached before the budget ran out still has its remote states.
  reads.budget.renew();
  const inspected = unlessTooComplex(() => scopes.map((scope) => inspect?.(scope)));
  if (!complete || inspected === undefined) reads.unknown ??= "its configuration is too large to follow";
  await reads.searchUndecoded(files);
  await addReads(reads, walk);
  return { problems: [...modules].flatMap(({ problems }) => problems), everything: reads.unknown };
}

async function evaluate(
  root: Module,
  values: ReadonlyMap<string, Values>,
  { codebase, dialect, workspace }: Walk,
  files: DataFiles,
  follows: boolean,
): Promise<Pass> {
  const reads = new Reads(root.directory);
  const contents = new ModuleContents(files, reads, follows);
  const pass: Pass = { reads, scopes: [], sources: new Set(), complete: true };

  async function visit(scope: Scope, callers: readonly string[]): Promise<void> {
    const { directory } = scope.module;
    if (pass.scopes.push(scope) > MAX_CALLS + 1) throw new TooComplex();
    scope.explore();
    for (const call of scope.module.calls.values()) {
      const sources = localSources(scope, call);
      if (sources === null) reads.unknown ??= `${code(directory)} calls a module whose source cannot be known`;
      const given = new Map(
        [...call.keys()].filter((name) => name !== "source").map((name) => [name, scope.argument(call, name)]),
      );
      if (sources?.length === 0) for (const argument of given.values()) reads.mention(argument, true);
      for (const source of sources ?? []) {
        pass.sources.add(source);
        const { kind, path } = codebase.layout.resolve(source);
        if (kind !== "directory" || path === directory || callers.includes(path)) continue;
        const child = await codebase.module(path, dialect);
        await visit(new Scope(child, given, workspace, reads, contents), [...callers, directory]);
      }
    }
  }

  try {
    await visit(new Scope(root, values, workspace, reads, contents), []);
  } catch (error) {
    if (!isPastLimits(error)) throw error;
    pass.complete = false;
  }
  return pass;
}

async function addReads(reads: Reads, { codebase, inputs, overlay }: Walk): Promise<void> {
  const { layout, reader } = codebase;
  const layered = (paths: Iterable<string>): string[] => [...paths].flatMap((path) => layersOf(path, overlay));
  for (const path of layered(reads.paths)) inputs.addPath(path, "read");
  for (const base of layered([reads.stack])) {
    for (const path of reads.bare.within(layout, base)) inputs.addPath(path, "read");
    inputs.sought.lazily.push(reads.bare.sought.bind(reads.bare, base));
  }
  for (const directory of layered(reads.somewhereIn)) inputs.addSomeOf(directory);
  for (const { directory, pattern } of reads.globs.values()) {
    for (const layer of layered([directory])) inputs.addMatches(layer, pattern, "read");
  }
  for (const { kind, path } of layered(reads.templates).map((template) => layout.resolve(template))) {
    if (kind === "file" && (await reader.sources.readsFiles(layout.tree, path))) {
      reads.unknown ??= `its template ${code(path)} reads other files`;
    }
  }
}
