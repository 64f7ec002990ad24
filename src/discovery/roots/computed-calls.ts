import { posix } from "node:path";
import type { Module } from "../modules/module.ts";
import type { Root } from "./root.ts";
import { TreeScan } from "./tree-scan.ts";

/**
 * A module's `source` may come from a variable, so only a stack's values show what it calls. A directory that is called
 * this way is no stack, unless it has a backend or planlock.yml names it.
 */
export async function withoutCalledModules(scan: TreeScan): Promise<TreeScan> {
  const { codebase, effectiveConfig, found, pending } = scan;
  if (!found.modules.some(hasComputedSource)) return scan;
  const called = new Set(found.called);
  for (const root of scan.roots) {
    const { files, widened } = await scan.inputs(root);
    const isLoaded = (file: string): boolean => files.get(file) === "module" && !widened.has(file);
    for (const directory of new Set([...files.keys()].filter(isLoaded).map((file) => posix.dirname(file)))) {
      if (directory !== root.path && codebase.sourcesIn(directory).every(isLoaded)) called.add(directory);
    }
  }
  const isModule = ({ kind, located, path }: Root): boolean =>
    kind === "module" && !located && called.has(path) && !effectiveConfig.named.has(path);
  const roots = scan.roots.filter((root) => !isModule(root));
  if (roots.length === scan.roots.length) return scan;
  return new TreeScan({ codebase, effectiveConfig, pending, roots, found: { ...found, called } });
}

function hasComputedSource({ calls }: Module): boolean {
  return [...calls.values()].some((call) => call.get("source")?.kind !== "text");
}
