import { posix } from "node:path";
import { isMarkdown } from "../../domain/stacks/footprint.ts";
import { code } from "../../domain/text/text.ts";
import { type Expression, literal } from "../hcl/expression.ts";
import { ANYTHING, at, elementsOf, isExact, ROOT, strings, stringsIn, type Values } from "../hcl/values.ts";
import { ancestorsOf } from "../inputs/disk.ts";
import { isValuesLoadedAlways } from "../modules/codebase.ts";
import { readCommand } from "./evaluation/commands.ts";
import { type Config, HOOKS } from "./evaluation/config.ts";
import { find, readFiles, type FileContext, contextOf, type TreeContext } from "./evaluation/context.ts";
import { fileset } from "./evaluation/file-functions.ts";
import { withinLimits } from "./evaluation/findings.ts";
import { loadConfig } from "./evaluation/load-config.ts";
import { type Origins, originsOf } from "./evaluation/origins.ts";
import type { Component } from "./stacks.ts";

/** A unit's Terragrunt files, evaluated. None of it depends on planlock.yml. */
export interface EvaluatedUnit {
  context: FileContext;
  component: Component | null;
  /** The directory of the tree that has its own files. Null when they are remote. */
  home: string | null;
  /** For a unit whose own files are remote, what it would have if it included the nearest root.hcl. */
  config: Config | undefined;
  value: Values;
  origins: Origins;
  /** Whether it names a `source`. Without one, its own directory is its module. */
  sourced: boolean;
  varFiles: string[];
}

export function evaluateUnit(tree: TreeContext, path: string, component: Component | null): EvaluatedUnit {
  const { disk } = tree;
  const native = posix.join(path, "terragrunt.hcl");
  // Terragrunt prefers the JSON form.
  const context = contextOf(tree, disk.kind(`${native}.json`) === "file" ? `${native}.json` : native);
  const { findings } = context;
  const home = component === null ? path : component.kind === "unit" ? component.template : null;
  const origins = { local: [], remote: true, why: null };
  const evaluated: EvaluatedUnit = {
    context,
    component,
    home,
    config: undefined,
    value: ANYTHING,
    origins,
    sourced: true,
    varFiles: [],
  };
  if (home !== null) findings.read(disk.real(context.file), "own");
  if (component !== null) findings.addAll(component.findings);
  if (home === null) readAbove(context);
  if (component?.kind === "unlisted" || (home === null && findings.missing.size > 0)) return evaluated;
  if (home !== null && disk.kind(context.file) === "missing" && component !== null) {
    const summary = `${code(home)}, which is the source of ${code(path)}, has no terragrunt.hcl.`;
    findings.fail({ summary, remedy: "Commit one, or correct the `source`.", file: component.top });
    return evaluated;
  }

  withinLimits(findings, () => {
    evaluated.config = home === null ? assumedConfig(context, component) : loadConfig(context);
    if (evaluated.config === undefined) return;
    const { value } = evaluated.config;
    const source = at(value, "terraform", "source").filter((text) => text !== null);
    evaluated.value = value;
    evaluated.sourced = source.length > 0 || home === null;
    if (home !== null)
      evaluated.origins = evaluated.sourced
        ? originsOf(context, at(value, "terraform"))
        : { local: [home], remote: false, why: null };
    followArguments(evaluated);
    followExtraDependencies(context, evaluated.config);
    const paths = stringsIn([...findings.mentioned].flat()).filter((text) => text.includes(ROOT));
    readCommand(context, paths);
  });
  return evaluated;
}

/** Files that cannot be seen can reach whatever lies above them, with `find_in_parent_folders`. */
function readAbove(context: FileContext): void {
  const { disk } = context.tree;
  const why = "its own files are not in the repository, and may read any file above them";
  context.findings.sought.add(".");
  for (const path of ancestorsOf(context.file).flatMap((directory) => disk.layout.children(disk.real(directory)))) {
    const name = posix.basename(path);
    const irrelevant =
      isMarkdown(name) || /^(\.|planlock\.ya?ml$|terragrunt\.stack\.hcl$|LICENSE|CODEOWNERS)/.test(name);
    if (!irrelevant && !disk.layout.isDirectory(path)) context.findings.read(path, "read", why);
  }
}

/** A remote unit nearly always includes the nearest root.hcl. */
function assumedConfig(context: FileContext, component: Component | null): Config | undefined {
  const { disk } = context.tree;
  const above = ancestorsOf(context.directory);
  const paths = stringsIn(component?.values ?? []).filter((text) => /^(\.\.\/|\uE002)/.test(text));
  readCommand(context, paths, [context.directory]);

  const root = ["root.hcl", "terragrunt.hcl"]
    .flatMap((name) => above.map((directory) => posix.join(directory, name)))
    .find((path) => disk.kind(path) === "file");
  if (root === undefined)
    return component?.autoinclude ? loadConfig(context, { kind: "object", entries: [] }) : undefined;
  const block = (key: string, value: Expression): Expression => ({ kind: "object", entries: [[literal(key), value]] });
  const config = loadConfig(context, block("include", block("path", literal(`${ROOT}/${root}`))));
  context.findings.missing.clear();
  return config;
}

/** Hooks and the binary run in a copy of the source, with the unit's own files on top. */
function followArguments({ context, value, origins, varFiles, home }: EvaluatedUnit): void {
  const { disk, contents } = context.tree;
  const bases = [...new Set([context.directory, ...origins.local])];
  const extra = elementsOf(at(value, "terraform", "extra_arguments"));
  const words = elementsOf(at(extra, "arguments"));
  const named = [
    ...["required_var_files", "optional_var_files"].flatMap((name) => elementsOf(at(extra, name))),
    ...strings(words).flatMap((word) => /^--?var-file=(.*)/s.exec(word)?.[1] ?? []),
  ];
  const automatic = (home === null ? [] : disk.layout.children(home)).filter(isValuesLoadedAlways);
  const found = bases.flatMap(
    (base) => readFiles(context, named, base, "takes a variable file from", "var-file").paths,
  );
  varFiles.push(...new Set([...automatic, ...found.map((path) => disk.real(path))]));
  for (const path of varFiles) contents.parsed(path);

  readCommand(context, [...words, ...elementsOf(at(extra, "env_vars"))], bases);
  const isDirectory = (path: string): boolean => disk.kind(path) === "directory";
  for (const hook of HOOKS.flatMap((type) => elementsOf(at(value, "terraform", type)))) {
    const directory = at([hook], "working_dir").filter(isExact);
    const elsewhere = find(context, directory, context.directory, "runs a hook in", isDirectory);
    readCommand(context, elementsOf(at([hook], "execute")), [...bases, ...elsewhere.paths]);
  }
}

/** terragrunt-atlantis-config's list of further inputs, in the unit's locals or in an included file's. */
function followExtraDependencies(context: FileContext, config: Config): void {
  const { disk } = context.tree;
  for (const { value, file } of [config, ...config.includes.flatMap(({ configs }) => configs)]) {
    const paths = strings(elementsOf(at(value, "locals", "extra_atlantis_dependencies")));
    for (const base of paths.length === 0 ? [] : new Set([context.directory, posix.dirname(file)])) {
      const [patterns, plain] = [true, false].map((wild) => paths.filter((path) => /[*?[{]/.test(path) === wild));
      for (const pattern of patterns ?? []) fileset(context, [""], [pattern], base, "extra_atlantis_dependencies");
      const found = find(context, plain ?? [], base, "lists in `extra_atlantis_dependencies`", () => true);
      for (const path of found.paths) context.findings.read(disk.real(path), "watch", found.why);
    }
  }
}
