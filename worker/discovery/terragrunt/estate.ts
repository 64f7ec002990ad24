import { posix } from "node:path";
import { isBelow } from "../../../src/config/patterns.ts";
import type { Codebase } from "../codebase.ts";
import { isMarkdown } from "../input-set.ts";
import { isSource } from "../module.ts";
import { checkoutName } from "../sources.ts";
import { at, elementsOf, strings } from "../values.ts";
import { Contents } from "./contents.ts";
import { ancestorsOf, Disk } from "./disk.ts";
import { type Reading, readUnit } from "./reading.ts";
import type { World } from "./site.ts";
import { type Component, expandStacks, STACK_FILE } from "./stacks.ts";

const SMALL_BYTES = 4096;

/** All the Terragrunt of one tree. */
export interface Estate {
  units: ReadonlyMap<string, Reading>;
  /** The units that each stack's directory makes, at any depth. */
  stacks: ReadonlyMap<string, readonly string[]>;
  used: ReadonlySet<string>;
  /** The files that are taken for templates only because they use `values` and are given none. */
  unfilled: ReadonlySet<string>;
  /** The files that have nothing to run, and that nothing includes. */
  idle: ReadonlySet<string>;
}

export async function readEstate(codebase: Codebase): Promise<Estate> {
  const files = [...codebase.layout.tree.entries.keys()]
    .filter((path) => /(^|\/)terragrunt\.(hcl(\.json)?|stack\.hcl)$/.test(path))
    .filter((path) => !codebase.ignored(path) && !/(^|\/)\.terragrunt-stack\//.test(path))
    .toSorted();
  if (files.length === 0)
    return { units: new Map(), stacks: new Map(), used: new Set(), unfilled: new Set(), idle: new Set() };

  const world: World = {
    checkout: checkoutName(codebase.reader),
    disk: new Disk(codebase.layout),
    contents: new Contents(codebase),
    environment: new Map(),
    shared: new Map(),
    decoded: new Map(),
    templates: new Map(),
  };
  // One read for nearly all that is needed saves evaluating every unit again for each file that it reaches.
  const near = new Set(files.flatMap(ancestorsOf));
  for (const path of [...near].flatMap((directory) => codebase.layout.children(directory))) {
    const size = codebase.layout.tree.entries.get(path)?.size;
    if (size === undefined || posix.basename(path).startsWith(".") || world.disk.kind(path) !== "file") continue;
    if (path.endsWith(".hcl")) world.contents.parsed(path);
    else if (size <= SMALL_BYTES && !isSource(path) && !isMarkdown(path)) world.contents.text(path);
  }

  const isStackFile = (path: string): boolean => posix.basename(path) === STACK_FILE;
  const { components, unfilled } = await expandStacks(world, files.filter(isStackFile));
  const templates = new Set(components.flatMap(({ kind, template }) => (kind === "unit" ? (template ?? []) : [])));
  const candidates = new Map<string, Component | null>([
    ...files
      .filter((path) => !isStackFile(path) && !templates.has(posix.dirname(path)))
      .map((path) => [posix.dirname(path), null] as const),
    ...components
      .filter(({ kind, path }) => kind === "unlisted" || (kind === "unit" && !codebase.ignored(path)))
      .map((component) => [component.path, component] as const),
  ]);
  const readings = await world.contents.settle([...candidates.keys()].toSorted(), (path) =>
    readUnit(world, path, candidates.get(path) ?? null),
  );

  const included = new Set(
    [...readings.values()].flatMap(({ config, home }) =>
      (home === null ? [] : (config?.includes ?? []))
        .flatMap(({ configs }) => (configs.length === 1 ? configs : []))
        .map(({ file }) => file)
        .filter((file) => file !== config?.file),
    ),
  );
  const units = new Map([...readings].filter(([, reading]) => isUnit(codebase, reading, included)));
  const stacks = new Map<string, string[]>();
  const directories = new Set(
    components.flatMap(({ kind, path, top }) => [posix.dirname(top), ...(kind === "unit" ? [] : [path])]),
  );
  for (const [path, { component }] of units) {
    for (const directory of component === null ? [] : [path, ...ancestorsOf(path)]) {
      if (!directories.has(directory) || !isBelow(directory, posix.dirname(component?.top ?? "."))) continue;
      stacks
        .set(directory, stacks.get(directory) ?? [])
        .get(directory)
        ?.push(path);
    }
  }
  const sources = [...readings.values()].flatMap((reading) =>
    reading.sourced || reading.site.trail.lackedValues ? reading.origins.local : [],
  );
  const used = new Set([...templates, ...sources].map((path) => codebase.layout.resolve(path).path));
  const idle = new Set<string>();
  for (const [path, { site }] of readings) {
    if (!units.has(path) && !included.has(site.file)) (site.trail.lackedValues ? unfilled : idle).add(site.file);
  }
  return { units, stacks, used, unfilled, idle };
}

/** A terragrunt.hcl may also be a parent for others to include, or a template that waits for `values`. */
function isUnit(codebase: Codebase, reading: Reading, included: ReadonlySet<string>): boolean {
  const { site, config, component, value } = reading;
  if (component !== null) return true;
  if (site.trail.lackedValues) return false;
  if (codebase.sourcesIn(site.directory).length > 0 || (config?.includes.length ?? 0) > 0) return true;
  if (included.has(site.file)) return false;
  const generated = strings(at(elementsOf(at(value, "generate")), "contents"));
  return (
    reading.sourced ||
    site.trail.failed ||
    generated.some((text) => /^[ \t]*(resource|module|output)[ \t]+"/m.test(text))
  );
}
