import { setImmediate as breathe } from "node:timers/promises";
import { pathFilter } from "../../src/config/patterns.ts";
import type { Problem } from "../../src/core/problem.ts";
import { code } from "../../src/core/text.ts";
import { localSources } from "./calls.ts";
import type { Codebase } from "./codebase.ts";
import { conflictsInEffect } from "./conflicts.ts";
import { fingerprint } from "./fingerprint.ts";
import { InputSet, isConfigFile, type Role } from "./input-set.ts";
import { dialectOf } from "./module.ts";
import { Reads, TooComplex } from "./reads.ts";
import { Scope } from "./scope.ts";
import type { Root } from "./survey.ts";

export interface Inputs {
  files: ReadonlyMap<string, Role>;
  /** Why the whole tree counts, as a clause, when it does. */
  everything: string | null;
  digest: string;
  /** What keeps the stack from being planned. */
  problems: Problem[];
}

const MAX_CALLS = 5000;

export async function inputsOf(root: Root, codebase: Codebase, treeDigest: () => string): Promise<Inputs> {
  await breathe();
  codebase.reader.signal?.throwIfAborted();
  const { settings, module } = root;
  const { tree } = codebase.layout;
  const inputs = new InputSet(codebase, root.path);
  const reads = new Reads(module.directory);
  const problems = [...root.values.problems, ...conflictsInEffect(root)];
  const seen = new Set<string>();
  let calls = 0;

  async function visit(scope: Scope, callers: readonly string[]): Promise<void> {
    const { directory } = scope.module;
    if (!seen.has(directory)) {
      seen.add(directory);
      inputs.addOwned(directory, callers.length === 0 ? "own" : "module");
      problems.push(...scope.module.problems);
    }
    scope.explore();
    for (const call of scope.module.calls.values()) {
      const sources = localSources(scope, call);
      if (sources === null) reads.unknown ??= `${code(directory)} calls a module whose source cannot be known`;
      const given = new Map(
        [...call.keys()].filter((name) => name !== "source").map((name) => [name, scope.attribute(call, name)]),
      );
      if (sources?.length === 0) for (const values of given.values()) reads.mention(values);
      for (const source of sources ?? []) {
        const { kind, path } = inputs.follow(source, "module");
        if (kind !== "directory" || path === directory || callers.includes(path)) continue;
        if (++calls > MAX_CALLS) throw new TooComplex();
        const child = await codebase.module(path, dialectOf(settings.binary));
        await visit(new Scope(child, given, settings.workspace ?? "default", reads), [...callers, directory]);
      }
    }
  }

  inputs.follow(root.path, "own");
  try {
    await visit(new Scope(module, root.values.given, settings.workspace ?? "default", reads), []);
  } catch (error) {
    if (!(error instanceof TooComplex)) throw error;
    reads.unknown ??= "its configuration is too large to follow";
  }

  for (const path of settings.varFiles) inputs.addPath(path, "var-file");
  for (const path of reads.paths) inputs.addPath(path, "read");
  for (const directory of reads.somewhereIn) inputs.addSomeOf(directory, "read");
  for (const { directory, pattern } of reads.globs.values()) inputs.addMatches(directory, pattern, "read");
  for (const { kind, path } of [...reads.templates].map((template) => codebase.layout.resolve(template))) {
    if (kind === "file" && (await codebase.reader.sources.readsFiles(tree, path))) {
      reads.unknown ??= `its template ${code(path)} reads other files`;
    }
  }
  if (root.watch.length > 0) {
    const watched = pathFilter(root.watch.map((pattern) => (pattern === "." ? "**" : pattern)));
    for (const path of tree.entries.keys()) {
      if (watched(path) && (!isConfigFile(path) || root.watch.includes(path))) inputs.addEntry(path, "watch");
    }
  }

  const { binary, workspace, backend, vars, varFiles, env, planEnv, applyEnv, secretVars } = settings;
  const digest = fingerprint("inputs", {
    path: root.path,
    files: digestOfFiles(codebase, [...inputs.files.keys()]),
    tree: reads.unknown === null ? null : treeDigest(),
    settings: { binary, workspace, backend, vars, varFiles, env, planEnv, applyEnv, secretVars },
  });
  return { files: inputs.files, everything: reads.unknown, digest, problems: [...problems, ...inputs.problems] };
}

export function digestOfFiles({ layout }: Codebase, paths: readonly string[]): string {
  const described = paths.toSorted().map((path) => {
    const entry = layout.tree.entries.get(path);
    return `${entry?.kind} ${entry?.hash} ${path}`;
  });
  return fingerprint("files", described.join("\0"));
}
