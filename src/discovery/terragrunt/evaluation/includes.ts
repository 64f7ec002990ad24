import { posix } from "node:path";
import type { Problem } from "../../../domain/text/problem.ts";
import { code } from "../../../domain/text/text.ts";
import { TooComplex } from "../../hcl/budget.ts";
import type { Evaluator } from "../../hcl/evaluator.ts";
import { type Expression, members } from "../../hcl/expression.ts";
import { merge } from "../../hcl/functions/merge.ts";
import { ANYTHING, definite, exactly, FAILS, map, select, strings, union, type Values } from "../../hcl/values.ts";
import { HOOKS, type Include } from "./config.ts";
import { type Caller, find, type Found, type FileContext } from "./context.ts";
import { MAX_CANDIDATES } from "./file-functions.ts";
import { Findings } from "./findings.ts";

const MAX_MERGE_DEPTH = 4;
/** How many levels of each section a shallow merge goes into: blocks by label, and `inputs` by key. */
const SHALLOW: Readonly<Record<string, number>> = { inputs: 0, dependency: 0, generate: 0, dependencies: 1 };

export function includesOf(context: FileContext, body: Expression, evaluator: Evaluator): Include[] {
  return members(body)
    .flatMap(([type, content]): [string, Expression][] => {
      if (type !== "include") return [];
      return members(content).every(([, inner]) => inner.kind === "object") ? members(content) : [["", content]];
    })
    .map(([label, content]) => {
      const known = context.findings.missing.size;
      const block = evaluator.attribute(content);
      const path = select(block, ["path"]);
      const found = findConfigs(context, path, "includes");
      const line = content.kind === "object" ? content.line : undefined;
      // No command can make an included file in time.
      for (const problem of [...context.findings.missing].slice(known)) {
        context.findings.missing.delete(problem);
        context.findings.problems.add(problem);
      }
      if (found.paths.length === 0 && !found.open)
        context.findings.fail({ ...notFound(context, path, "an `include` block"), line });
      const configs = found.paths.flatMap((file) => {
        const findings = new Findings(context.findings.budget);
        const parents = new Map([[label, [posix.dirname(file)]]]);
        const config = context.tree.loadConfig({ ...context, findings, file, parents });
        context.findings.addAll(findings, found.paths.length === 1);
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
  const labelled = ["extra_arguments", ...HOOKS].flatMap((type): [string, Values][] => {
    const both = [select(parent, [type]), select(child, [type])];
    return both.every((blocks) => blocks.length > 0) ? [[type, merge(both)]] : [];
  });
  return merge([parent, child, map(labelled)]);
}

/** `read_terragrunt_config(PATH, DEFAULT)`. The file is evaluated as if it were a unit in its own directory. */
export function readConfigs(
  context: FileContext,
  [path = ANYTHING, fallback]: readonly Values[],
  { guarded, line }: Caller,
): Values {
  const { tree } = context;
  const found = findConfigs(context, path, `calls ${code("read_terragrunt_config()")} on`);
  const values = found.paths.map((file) => {
    const { misses } = tree.contents;
    const shared = tree.shared.get(file);
    const findings = shared?.findings ?? new Findings(context.findings.budget);
    const config =
      shared?.config ??
      tree.loadConfig({ ...context, findings, file, directory: posix.dirname(file), parents: new Map() });
    context.findings.addAll(findings, found.paths.length === 1 && !(guarded && findings.problems.size === 0));
    if (config === undefined) return ANYTHING;
    if (!findings.usedUnit && !findings.failed && tree.contents.misses === misses)
      tree.shared.set(file, { config, findings });
    context.findings.configs.add(config);
    const value = withOutputs(config.value);
    // Terragrunt gives `inputs` to a file that has none.
    return guarded && findings.failed ? [...value, ...ANYTHING] : merge([map([["inputs", [null]]]), value]);
  });
  const absent = found.open || found.paths.length < strings(path).length;
  if (values.length === 0 && !found.open && fallback === undefined && !guarded) {
    context.findings.missing.add({ ...notFound(context, path, "`read_terragrunt_config()`"), line });
  }
  return union([...values, absent ? (fallback ?? FAILS) : FAILS, found.open ? ANYTHING : FAILS]);
}

/** Seen from another file, each `dependency` has `outputs`, so `try` must not take them for missing. */
function withOutputs(config: Values): Values {
  const blocks = definite(select(config, ["dependency"]));
  if (blocks === undefined) return config;
  const outputs = map([["outputs", ANYTHING]]);
  const dependencies = map(blocks.entries.map(([label, block]) => [label, merge([block, outputs])]));
  return merge([config, map([["dependency", dependencies]])]);
}

/** A directory stands for its terragrunt.hcl. */
function findConfigs(context: FileContext, paths: Values, use: string): Found {
  const { disk } = context.tree;
  const fileAt = (path: string): string =>
    disk.kind(path) === "directory" ? posix.join(path, "terragrunt.hcl") : path;
  const named = paths.every((path) => exactly([path]) !== undefined);
  const found = find(context, paths, context.directory, use, (path) => {
    return disk.kind(fileAt(path)) === "file" && (named || /\.hcl(\.json)?$/.test(fileAt(path)));
  });
  const files = [...new Set(found.paths.map(fileAt))].filter((file) => named || !context.chain.includes(file));
  for (const file of files) context.findings.read(disk.real(file), "read", found.why);
  if (files.length <= MAX_CANDIDATES) return { ...found, paths: files };
  context.findings.everything ??= found.why ?? "its configuration is too large to follow";
  return { ...found, paths: [], open: true };
}

function notFound(context: FileContext, path: Values, where: string): Problem {
  const place = context.tree.disk.locate(exactly(path) ?? "/", context.directory);
  return {
    summary: `${place.kind === "exact" ? code(place.path) : "The file"}, which ${where} names, is not in the repository.`,
    remedy: "Commit it, or correct the path.",
    file: context.tree.disk.real(context.file),
  };
}
