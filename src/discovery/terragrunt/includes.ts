import { posix } from "node:path";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { type Expression, members } from "../hcl/expression.ts";
import { TooComplex } from "../hcl/budget.ts";
import type { Evaluator } from "../hcl/evaluator.ts";
import { merge } from "../hcl/functions/merge.ts";
import { ANYTHING, definite, exactly, FAILS, map, select, strings, union, type Values } from "../hcl/values.ts";
import { type Config, loadConfig } from "./config.ts";
import { MAX_CANDIDATES } from "./file-functions.ts";
import { type Caller, find, type Found, type Site } from "./site.ts";
import { Trail } from "./trail.ts";

export interface Include {
  /** Empty for an `include` without one. */
  label: string;
  strategy: string;
  /** Several when its path may be one of several. */
  configs: Config[];
  directories: string[];
  value: Values;
}

const MAX_MERGE_DEPTH = 4;
/** How many levels of each section a shallow merge goes into: blocks by label, and `inputs` by key. */
const SHALLOW: Readonly<Record<string, number>> = { inputs: 0, dependency: 0, generate: 0, dependencies: 1 };

export function includesOf(site: Site, body: Expression, evaluator: Evaluator): Include[] {
  return members(body)
    .flatMap(([type, content]): [string, Expression][] => {
      if (type !== "include") return [];
      return members(content).every(([, inner]) => inner.kind === "object") ? members(content) : [["", content]];
    })
    .map(([label, content]) => {
      const known = site.trail.missing.size;
      const block = evaluator.attribute(content);
      const path = select(block, ["path"]);
      const found = findConfigs(site, path, "includes");
      const line = content.kind === "object" ? content.line : undefined;
      // No command can make an included file in time.
      for (const problem of [...site.trail.missing].slice(known)) {
        site.trail.missing.delete(problem);
        site.trail.problems.add(problem);
      }
      if (found.paths.length === 0 && !found.open) {
        site.trail.problems.add({ ...notFound(site, path, "an `include` block"), line });
        site.trail.failed = true;
      }
      const configs = found.paths.flatMap((file) => {
        const trail = new Trail(site.trail.budget);
        const config = loadConfig({ ...site, trail, file, parents: new Map([[label, [posix.dirname(file)]]]) });
        site.trail.absorb(trail, found.paths.length === 1);
        return config ?? [];
      });
      const values = configs.map((config) => withOutputs(config.value));
      return {
        label,
        strategy: exactly(select(block, ["merge_strategy"])) ?? "shallow",
        configs,
        directories: found.paths.map((file) => posix.dirname(file)),
        value: values.length === 0 ? ANYTHING : union(values),
      };
    });
}

/** A file's own sections over those of its includes, the later over the earlier. */
export function inherit(includes: readonly Include[], own: Values): Values {
  return includes.reduceRight((child, { strategy, value }) => {
    if (strategy === "no_merge") return child;
    if (value.length * child.length > MAX_CANDIDATES) throw new TooComplex();
    return value.flatMap((parent) => child.flatMap((option) => overlay([parent], [option], strategy !== "shallow")));
  }, own);
}

/** `remote_state` and each `generate` block are replaced whole, even by a deep merge. */
export function overlay(parent: Values, child: Values, deep: boolean): Values {
  const [above, below] = [definite(parent), definite(child)];
  if (above === undefined || below === undefined) return merge([parent, child]);
  const sections = new Map(above.entries);
  for (const [name, value] of below.entries) {
    const old = sections.get(name);
    const depth = deep && name !== "generate" && name in SHALLOW ? MAX_MERGE_DEPTH : SHALLOW[name];
    if (old === undefined) sections.set(name, value);
    else if (name === "terraform") sections.set(name, mergeTerraform(old, value));
    else sections.set(name, typeof depth === "number" ? merge([old, value], depth) : value);
  }
  return map(sections);
}

/** Hooks and `extra_arguments` are replaced by label. */
function mergeTerraform(parent: Values, child: Values): Values {
  const labelled = ["extra_arguments", "before_hook", "after_hook", "error_hook"].flatMap(
    (type): [string, Values][] => {
      const both = [select(parent, [type]), select(child, [type])];
      return both.every((blocks) => blocks.length > 0) ? [[type, merge(both)]] : [];
    },
  );
  return merge([parent, child, map(labelled)]);
}

/** `read_terragrunt_config(PATH, DEFAULT)`. The file is evaluated as if it were a unit in its own directory. */
export function readConfigs(
  site: Site,
  [path = ANYTHING, fallback]: readonly Values[],
  { guarded, line }: Caller,
): Values {
  const { world } = site;
  const found = findConfigs(site, path, `calls ${code("read_terragrunt_config()")} on`);
  const values = found.paths.map((file) => {
    const { misses } = world.contents;
    const shared = world.shared.get(file);
    const trail = shared?.trail ?? new Trail(site.trail.budget);
    const config =
      shared?.config ?? loadConfig({ ...site, trail, file, directory: posix.dirname(file), parents: new Map() });
    site.trail.absorb(trail, found.paths.length === 1 && !(guarded && trail.problems.size === 0));
    if (config === undefined) return ANYTHING;
    if (!trail.usedUnit && !trail.failed && world.contents.misses === misses) world.shared.set(file, { config, trail });
    site.trail.configs.add(config);
    const value = withOutputs(config.value);
    // Terragrunt gives `inputs` to a file that has none.
    return guarded && trail.failed ? [...value, ...ANYTHING] : merge([map([["inputs", [null]]]), value]);
  });
  const absent = found.open || found.paths.length < strings(path).length;
  if (values.length === 0 && !found.open && fallback === undefined && !guarded) {
    site.trail.missing.add({ ...notFound(site, path, "`read_terragrunt_config()`"), line });
  }
  return union([...values, absent ? (fallback ?? FAILS) : FAILS, found.open ? ANYTHING : FAILS]);
}

/** Seen from another file, each `dependency` has `outputs`, so `try` must not take them for missing. */
function withOutputs(config: Values): Values {
  const blocks = definite(select(config, ["dependency"]));
  if (blocks === undefined) return config;
  const outputs = map([["outputs", ANYTHING]]);
  return merge([
    config,
    map([["dependency", map(blocks.entries.map(([label, block]) => [label, merge([block, outputs])]))]]),
  ]);
}

/** A directory stands for its terragrunt.hcl. */
function findConfigs(site: Site, paths: Values, use: string): Found {
  const { disk } = site.world;
  const fileAt = (path: string): string =>
    disk.kind(path) === "directory" ? posix.join(path, "terragrunt.hcl") : path;
  const named = paths.every((path) => exactly([path]) !== undefined);
  const found = find(site, paths, site.directory, use, (path) => {
    return disk.kind(fileAt(path)) === "file" && (named || /\.hcl(\.json)?$/.test(fileAt(path)));
  });
  const files = [...new Set(found.paths.map(fileAt))].filter((file) => named || !site.chain.includes(file));
  for (const file of files) site.trail.read(disk.real(file), "read", found.why);
  if (files.length <= MAX_CANDIDATES) return { ...found, paths: files };
  site.trail.everything ??= found.why ?? "its configuration is too large to follow";
  return { ...found, paths: [], open: true };
}

function notFound(site: Site, path: Values, where: string): Problem {
  const place = site.world.disk.locate(exactly(path) ?? "/", site.directory);
  return {
    summary: `${place.kind === "exact" ? code(place.path) : "The file"}, which ${where} names, is not in the repository.`,
    remedy: "Commit it, or correct the path.",
    file: site.world.disk.real(site.file),
  };
}
