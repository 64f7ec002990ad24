import { createHash } from "node:crypto";
import { join, normalize, resolve } from "node:path";
import { z } from "zod";
import { yieldToEventLoop } from "../../../src/discovery/pacing.ts";
import { parseJson } from "../../../src/protocol/json.ts";
import type { Baseline } from "../../bundle/baseline.ts";
import { supports, type Version } from "../../engines/binary.ts";
import type { SavedModule } from "../plan-file/saved-plan.ts";
import type { FileChange } from "./changed-files.ts";
import { type CodeLayout, originsOf } from "./code-layout.ts";

const ModuleList = z.object({ Modules: z.array(z.object({ Key: z.string(), Dir: z.string() })) });

export interface Comparison {
  /** Each file or directory at which the plan's code is not what it should be. */
  differing: string[];
  /** What Terragrunt may have done and no committed file shows: the code that it replaced, left out or computed. */
  named: FileChange[];
  /** A hash of the code that is not committed, but was downloaded or generated. Null when there is none. */
  uncommitted: string | null;
}

/** Of a directory's names, those that the binary reads as a module. */
export function moduleFiles(names: readonly string[], version: Version): string[] {
  const readsTofu = supports(version, "tofuFiles");
  const read = new Set(
    names.filter((name) => (readsTofu ? /^[^.].*\.(tf|tofu)(\.json)?$/s : /^[^.].*\.tf(\.json)?$/s).test(name)),
  );
  const isReplaced = (name: string): boolean =>
    /\.tf(\.json)?$/.test(name) && read.has(name.replace(/\.tf(\.json)?$/, ".tofu$1"));
  return [...read].filter((name) => !isReplaced(name));
}

/** Holds each module in a plan file to the directory that its call names, and to that directory's files as they were. */
export async function compareModules(
  modules: readonly SavedModule[],
  { layout, baseline, version }: { layout: CodeLayout; baseline: Baseline; version: Version },
): Promise<Comparison> {
  const { copy } = layout;
  const placeOf = (module: SavedModule): string => resolve(layout.directory, baseline.fromRun(module.directory));
  const byKey = new Map(modules.map((module) => [module.key, module]));
  const listed = parseJson(ModuleList, layout.moduleList ?? "")?.Modules ?? [];
  const installed = new Map(listed.map(({ Key, Dir }) => [Key, normalize(Dir)]));

  /** The binary holds a module's source to its call, but not its directory to its source. */
  function isInItsPlace(module: SavedModule): boolean {
    if (module.key === "") return module.directory === ".";
    const caller = byKey.get(module.key.split(".").slice(0, -1).join("."));
    if (caller === undefined) return false;
    if (!/^\.\.?([/\\]|$)/.test(module.source)) return installed.get(module.key) === normalize(module.directory);
    const [called, actual] = [join(placeOf(caller), module.source.replaceAll("\\", "/"), "."), placeOf(module)];
    const real = baseline.resolve(called);
    return resolve(called) === actual || (real !== undefined && real === baseline.resolve(actual));
  }

  const differing = new Set<string>();
  const named: FileChange[] = [];
  const uncommitted: string[] = [];
  for (const module of modules) {
    await yieldToEventLoop();
    const place = placeOf(module);
    if (!isInItsPlace(module)) differing.add(place);
    const originals = (name: string): string[] =>
      originsOf(layout, join(place, name)).flatMap((path) => baseline.file(path)?.path ?? []);
    for (const [name, content] of module.files) {
      const candidates = originals(name).slice(0, copy?.mayOmit ? undefined : 1);
      const original = candidates.find((path) => baseline.held(path, content));
      if (original !== undefined && baseline.checkedOutAt(original)) continue;
      uncommitted.push(JSON.stringify([module.key, name, createHash("sha256").update(content).digest("hex")]));
      const generated = copy?.generates(join(place, name), content);
      const [replaced] = original === undefined ? candidates : [];
      const path = originsOf(layout, join(place, name))[0] ?? join(place, name);
      if (generated === undefined && original === undefined) differing.add(replaced ?? join(place, name));
      else if (replaced !== undefined && baseline.checkedOutAt(replaced))
        named.push({ path: replaced, change: "rewritten", mark: "" });
      else if (generated === "unchecked" || (generated === "possible" && original === undefined))
        named.push({ path, change: "generated", mark: "" });
    }
    const names = originsOf(layout, place).flatMap((directory) => baseline.namesIn(directory));
    for (const name of moduleFiles([...names, ...module.files.keys()], version)) {
      const [original] = module.files.has(name) ? [] : originals(name);
      if (original === undefined) continue;
      if (copy?.mayOmit) named.push({ path: original, change: "deleted", mark: "" });
      else differing.add(original);
    }
  }
  const hash = createHash("sha256").update(uncommitted.sort().join()).digest("hex");
  return { differing: [...differing], named, uncommitted: uncommitted.length > 0 ? hash : null };
}
