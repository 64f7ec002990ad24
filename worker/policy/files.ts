import { posix } from "node:path";
import type { Policies } from "../../src/core/rollout.ts";
import { fingerprint } from "../discovery/fingerprint.ts";
import type { Layout } from "../discovery/tree.ts";

export interface PolicyFiles {
  /** Each file by the name under which it is reached, with its real path. Symlinks are followed within the tree. */
  files: Map<string, string>;
  /** The names that lead to nothing, or into a submodule. */
  missing: string[];
}

export function filesAt(layout: Layout, start: string): PolicyFiles {
  const found: PolicyFiles = { files: new Map(), missing: [] };
  const entered = new Set<string>();
  const visit = (name: string, written: string): void => {
    const { kind, path } = layout.resolve(written);
    if (kind === "file") found.files.set(name, path);
    else if (kind !== "directory") found.missing.push(name);
    else if (!entered.has(path)) {
      entered.add(path);
      for (const child of layout.children(path).toSorted()) visit(posix.join(name, posix.basename(child)), child);
    }
  };
  visit(start, start);
  return found;
}

/** A path that is missing has a digest too. It is the plan that reports it. */
export function policiesIn(layout: Layout, paths: readonly string[]): Policies {
  const contents = paths.map((start) => {
    const { files, missing } = filesAt(layout, start);
    return [start, missing, [...files].map(([name, path]) => [name, layout.tree.entries.get(path)?.hash])];
  });
  return { paths: [...paths], digest: fingerprint("policies", contents) };
}
