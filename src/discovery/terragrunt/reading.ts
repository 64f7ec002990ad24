import { posix } from "node:path";
import { code } from "../../domain/text/text.ts";
import { isValuesLoadedAlways } from "../modules/codebase.ts";
import { type Expression, literal } from "../hcl/expression.ts";
import { isMarkdown } from "../inputs/input-set.ts";
import { ANYTHING, at, elementsOf, isExact, ROOT, strings, stringsIn, type Values } from "../hcl/values.ts";
import { readCommand } from "./commands.ts";
import { type Config, loadConfig } from "./config.ts";
import { ancestorsOf } from "./disk.ts";
import { fileset } from "./file-functions.ts";
import { type Origins, originsOf } from "./origins.ts";
import { find, readFiles, type Site, siteOf, type World } from "./site.ts";
import type { Component } from "./stacks.ts";
import { within } from "./trail.ts";

/** A unit's Terragrunt files, evaluated. None of it depends on planlock.yml. */
export interface Reading {
  site: Site;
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

const HOOKS = ["before_hook", "after_hook", "error_hook"];

export function readUnit(world: World, path: string, component: Component | null): Reading {
  const { disk } = world;
  const native = posix.join(path, "terragrunt.hcl");
  // Terragrunt prefers the JSON form.
  const site = siteOf(world, disk.kind(`${native}.json`) === "file" ? `${native}.json` : native);
  const { trail } = site;
  const home = component === null ? path : component.kind === "unit" ? component.template : null;
  const origins = { local: [], remote: true, why: null };
  const reading: Reading = {
    site,
    component,
    home,
    config: undefined,
    value: ANYTHING,
    origins,
    sourced: true,
    varFiles: [],
  };
  if (home !== null) trail.read(disk.real(site.file), "own");
  if (component !== null) trail.absorb(component.trail);
  if (home === null) readAbove(site);
  if (component?.kind === "unlisted" || (home === null && trail.missing.size > 0)) return reading;
  if (home !== null && disk.kind(site.file) === "missing" && component !== null) {
    const summary = `${code(home)}, which is the source of ${code(path)}, has no terragrunt.hcl.`;
    trail.problems.add({ summary, remedy: "Commit one, or correct the `source`.", file: component.top });
    trail.failed = true;
    return reading;
  }

  within(trail, () => {
    reading.config = home === null ? assume(site, component) : loadConfig(site);
    if (reading.config === undefined) return;
    const { value } = reading.config;
    const source = at(value, "terraform", "source").filter((text) => text !== null);
    reading.value = value;
    reading.sourced = source.length > 0 || home === null;
    if (home !== null)
      reading.origins = reading.sourced
        ? originsOf(site, at(value, "terraform"))
        : { local: [home], remote: false, why: null };
    followArguments(reading);
    followExtraDependencies(site, reading.config);
    const paths = stringsIn([...trail.mentioned].flat()).filter((text) => text.includes(ROOT));
    readCommand(site, paths);
  });
  return reading;
}

/** Files that cannot be seen can reach whatever lies above them, with `find_in_parent_folders`. */
function readAbove(site: Site): void {
  const { disk } = site.world;
  const why = "its own files are not in the repository, and may read any file above them";
  site.trail.sought.add(".");
  for (const path of ancestorsOf(site.file).flatMap((directory) => disk.layout.children(disk.real(directory)))) {
    const name = posix.basename(path);
    const idle = isMarkdown(name) || /^(\.|planlock\.ya?ml$|terragrunt\.stack\.hcl$|LICENSE|CODEOWNERS)/.test(name);
    if (!idle && !disk.layout.isDirectory(path)) site.trail.read(path, "read", why);
  }
}

/** A remote unit nearly always includes the nearest root.hcl. */
function assume(site: Site, component: Component | null): Config | undefined {
  const { disk } = site.world;
  const above = ancestorsOf(site.directory);
  readCommand(
    site,
    stringsIn(component?.values ?? []).filter((text) => /^(\.\.\/|\uE002)/.test(text)),
    [site.directory],
  );

  const root = ["root.hcl", "terragrunt.hcl"]
    .flatMap((name) => above.map((directory) => posix.join(directory, name)))
    .find((path) => disk.kind(path) === "file");
  if (root === undefined) return component?.autoinclude ? loadConfig(site, { kind: "object", entries: [] }) : undefined;
  const block = (key: string, value: Expression): Expression => ({ kind: "object", entries: [[literal(key), value]] });
  const config = loadConfig(site, block("include", block("path", literal(`${ROOT}/${root}`))));
  site.trail.missing.clear();
  return config;
}

/** Hooks and the binary run in a copy of the source, with the unit's own files on top. */
function followArguments({ site, value, origins, varFiles, home }: Reading): void {
  const { disk, contents } = site.world;
  const bases = [...new Set([site.directory, ...origins.local])];
  const extra = elementsOf(at(value, "terraform", "extra_arguments"));
  const words = elementsOf(at(extra, "arguments"));
  const named = [
    ...["required_var_files", "optional_var_files"].flatMap((name) => elementsOf(at(extra, name))),
    ...strings(words).flatMap((word) => /^--?var-file=(.*)/s.exec(word)?.[1] ?? []),
  ];
  const automatic = (home === null ? [] : disk.layout.children(home)).filter(isValuesLoadedAlways);
  const found = bases.flatMap((base) => readFiles(site, named, base, "takes a variable file from", "var-file").paths);
  varFiles.push(...new Set([...automatic, ...found.map((path) => disk.real(path))]));
  for (const path of varFiles) contents.parsed(path);

  readCommand(site, [...words, ...elementsOf(at(extra, "env_vars"))], bases);
  for (const hook of HOOKS.flatMap((type) => elementsOf(at(value, "terraform", type)))) {
    const directory = at([hook], "working_dir").filter(isExact);
    const elsewhere = find(
      site,
      directory,
      site.directory,
      "runs a hook in",
      (path) => disk.kind(path) === "directory",
    );
    readCommand(site, elementsOf(at([hook], "execute")), [...bases, ...elsewhere.paths]);
  }
}

/** terragrunt-atlantis-config's list of further inputs, in the unit's locals or in an included file's. */
function followExtraDependencies(site: Site, config: Config): void {
  const { disk } = site.world;
  for (const { value, file } of [config, ...config.includes.flatMap(({ configs }) => configs)]) {
    const paths = strings(elementsOf(at(value, "locals", "extra_atlantis_dependencies")));
    for (const base of paths.length === 0 ? [] : new Set([site.directory, posix.dirname(file)])) {
      const [patterns, plain] = [true, false].map((wild) => paths.filter((path) => /[*?[{]/.test(path) === wild));
      for (const pattern of patterns ?? []) fileset(site, [""], [pattern], base, "extra_atlantis_dependencies");
      const found = find(site, plain ?? [], base, "lists in `extra_atlantis_dependencies`", () => true);
      for (const path of found.paths) site.trail.read(disk.real(path), "watch", found.why);
    }
  }
}
