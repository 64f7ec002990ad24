import { setImmediate as breathe } from "node:timers/promises";
import { pathFilter } from "../../src/config/patterns.ts";
import type { Problem } from "../../src/core/problem.ts";
import type { Codebase } from "./codebase.ts";
import { conflictsInEffect } from "./conflicts.ts";
import { fingerprint } from "./fingerprint.ts";
import { InputSet, isConfigFile, type Role } from "./input-set.ts";
import { dialectOf } from "./module.ts";
import { Reads } from "./reads.ts";
import type { Root } from "./survey.ts";
import { addReads, walkModules } from "./walk.ts";

export interface Inputs {
  files: ReadonlyMap<string, Role>;
  /** Why the whole tree counts, as a clause, when it does. */
  everything: string | null;
  digest: string;
  /** What keeps the stack from being planned. */
  problems: Problem[];
}

export async function inputsOf(root: Root, codebase: Codebase, treeDigest: () => string): Promise<Inputs> {
  await breathe();
  codebase.reader.signal?.throwIfAborted();
  const { settings, module } = root;
  const { tree } = codebase.layout;
  const inputs = new InputSet(codebase, root.path);
  const reads = new Reads(module.directory);
  const problems = [...root.values.problems, ...conflictsInEffect(root)];
  const walk = {
    codebase,
    dialect: dialectOf(settings.binary),
    workspace: settings.workspace ?? "default",
    inputs,
    reads,
  };

  inputs.follow(root.path, "own");
  problems.push(...(await walkModules(module, root.values.given, "own", walk)));
  for (const path of settings.varFiles) inputs.addPath(path, "var-file");
  await addReads(walk);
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
