import { posix } from "node:path";
import type { Module } from "./module.ts";
import type { Root } from "../roots/root.ts";
import { Survey } from "../roots/survey.ts";

/**
 * A module's `source` may come from a variable, so only a stack's values show what it calls. A directory that is called
 * this way is no stack, unless it has a backend or planlock.yml names it.
 */
export async function withoutCalledModules(survey: Survey): Promise<Survey> {
  const { codebase, proposals, found, pending } = survey;
  if (!found.modules.some(hasComputedSource)) return survey;
  const called = new Set(found.called);
  for (const root of survey.roots) {
    const { files, widened } = await survey.inputs(root);
    const isLoaded = (file: string): boolean => files.get(file) === "module" && !widened.has(file);
    for (const directory of new Set([...files.keys()].filter(isLoaded).map((file) => posix.dirname(file)))) {
      if (directory !== root.path && codebase.sourcesIn(directory).every(isLoaded)) called.add(directory);
    }
  }
  const isNamed = (path: string): boolean => proposals.trusted.named.has(path) || proposals.own.named.has(path);
  const isModule = ({ kind, located, path }: Root): boolean =>
    kind === "module" && !located && called.has(path) && !isNamed(path);
  const roots = survey.roots.filter((root) => !isModule(root));
  if (roots.length === survey.roots.length) return survey;
  return new Survey({ codebase, proposals, pending, roots, found: { ...found, called } });
}

function hasComputedSource({ calls }: Module): boolean {
  return [...calls.values()].some((call) => call.get("source")?.kind !== "text");
}
