import { posix } from "node:path";
import type { Policies } from "../../domain/rollouts/rollout.ts";
import type { Layout } from "../git/tree.ts";
import { fingerprint } from "./fingerprint.ts";

interface PolicyFiles {
  /** The directory from which its data is named. */
  directory: string;
  /** Each file by the name under which it is reached, with its real path. Symlinks are followed within the tree. */
  files: Map<string, string>;
  /** The names that lead to nothing, or into a submodule. */
  missing: string[];
}

export function isRego(name: string): boolean {
  return name.endsWith(".rego");
}

export function isData(name: string): boolean {
  return /\.(json|ya?ml)$/.test(name);
}

/**
 * The policy files at a path. A Rego file brings the data files beside it, except at the repository's root, where those
 * are other tools' settings.
 */
export function filesAt(layout: Layout, start: string): PolicyFiles {
  const found = layout.resolve(start);
  const directory = found.kind === "directory" ? start : posix.dirname(start);
  const result: PolicyFiles = { directory, files: new Map(), missing: [] };
  const entered = new Set<string>();
  const visit = (name: string): void => {
    const { kind, path } = layout.resolve(name);
    if (kind === "file") result.files.set(name, path);
    else if (kind !== "directory") result.missing.push(name);
    else if (!entered.has(path)) {
      entered.add(path);
      for (const child of within(name)) visit(child);
    }
  };
  const within = (name: string): string[] =>
    layout
      .children(layout.resolve(name).path)
      .map((child) => posix.join(name, posix.basename(child)))
      .toSorted();
  visit(start);
  if (found.kind === "file" && isRego(start) && directory !== ".") {
    for (const name of within(directory).filter(isData)) visit(name);
  }
  return result;
}

/** A missing path gets a digest too. The plan reports it as an error. */
export function policiesIn(layout: Layout, paths: readonly string[]): Policies {
  const contents = paths.map((start) => {
    const { files, missing } = filesAt(layout, start);
    return [start, missing, [...files].map(([name, path]) => [name, layout.tree.entries.get(path)?.hash])];
  });
  return { paths: [...paths], digest: fingerprint("policies", contents) };
}
