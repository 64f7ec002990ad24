import { posix } from "node:path";
import { isBelow } from "../../config/repository/patterns.ts";
import { isMarkdown } from "../../domain/stacks/footprint.ts";
import { inSubmodule } from "../git/tree.ts";
import { members } from "../hcl/expression.ts";
import { at, elementsOf, strings } from "../hcl/values.ts";
import { ancestorsOf } from "../inputs/disk.ts";
import type { Codebase } from "../modules/codebase.ts";
import { isSource } from "../modules/module.ts";
import { checkoutName } from "../modules/sources.ts";
import { type EvaluatedUnit, evaluateUnit } from "./evaluate-unit.ts";
import { Contents } from "./evaluation/contents.ts";
import type { TreeContext } from "./evaluation/context.ts";
import { GeneratedDisk } from "./evaluation/generated-disk.ts";
import { loadConfig } from "./evaluation/load-config.ts";
import { STACK_FILE } from "./file-names.ts";
import { type Component, expandStacks } from "./stacks.ts";

const SMALL_BYTES = 4096;

/** Why a Terragrunt file is no unit. `unfilled` uses `values` and is given none. `idle` has nothing to run, and nothing includes it. */
export type NoUnit = "parent" | "template" | "unfilled" | "idle";

/** The Terragrunt units and stacks of one tree. */
export interface UnitIndex {
  units: ReadonlyMap<string, EvaluatedUnit>;
  /** The units that each stack's directory makes, at any depth. */
  stacks: ReadonlyMap<string, readonly string[]>;
  used: ReadonlySet<string>;
  /** The Terragrunt files that are no units and make none, each with what it is taken for. */
  passedOver: ReadonlyMap<string, NoUnit>;
}

export async function buildUnitIndex(codebase: Codebase): Promise<UnitIndex> {
  const files = [...codebase.layout.tree.entries.keys()]
    .filter((path) => /(^|\/)terragrunt\.(hcl(\.json)?|stack\.hcl)$/.test(path))
    .filter((path) => !codebase.ignored(path) && !/(^|\/)\.terragrunt-stack\//.test(path))
    .filter((path) => !inSubmodule(codebase.layout.tree, path))
    .toSorted();
  if (files.length === 0) return { units: new Map(), stacks: new Map(), used: new Set(), passedOver: new Map() };

  const tree: TreeContext = {
    checkout: checkoutName(codebase.reader),
    disk: new GeneratedDisk(codebase.layout),
    contents: new Contents(codebase),
    environment: new Map(),
    shared: new Map(),
    loadConfig,
    decoded: new Map(),
    templates: new Map(),
  };
  // One read for nearly all that is needed saves evaluating every unit again for each file that it reaches.
  const near = new Set(files.flatMap(ancestorsOf));
  for (const path of [...near].flatMap((directory) => codebase.layout.children(directory))) {
    const size = codebase.layout.tree.entries.get(path)?.size;
    if (size === undefined || posix.basename(path).startsWith(".") || tree.disk.kind(path) !== "file") continue;
    if (path.endsWith(".hcl")) tree.contents.parsed(path);
    else if (size <= SMALL_BYTES && !isSource(path) && !isMarkdown(path)) tree.contents.text(path);
  }

  const isStackFile = (path: string): boolean => posix.basename(path) === STACK_FILE;
  const { components, unfilled, templates: stackTemplates } = await expandStacks(tree, files.filter(isStackFile));
  const templates = new Set(components.flatMap(({ kind, template }) => (kind === "unit" ? (template ?? []) : [])));
  const candidates = new Map<string, Component | null>([
    ...files
      .filter((path) => !isStackFile(path) && !templates.has(posix.dirname(path)))
      .map((path) => [posix.dirname(path), null] as const),
    ...components
      .filter(({ kind, path }) => kind === "unlisted" || (kind === "unit" && !codebase.ignored(path)))
      .map((component) => [component.path, component] as const),
  ]);
  const evaluatedUnits = await tree.contents.evaluateAll([...candidates.keys()].toSorted(), (path) =>
    evaluateUnit(tree, path, candidates.get(path) ?? null),
  );

  const included = new Set(
    [...evaluatedUnits.values()].flatMap(({ config, home }) =>
      (home === null ? [] : (config?.includes ?? []))
        .flatMap(({ configs }) => (configs.length === 1 ? configs : []))
        .map(({ file }) => file)
        .filter((file) => file !== config?.file),
    ),
  );
  const parents = await parentsWithModules(codebase, evaluatedUnits, included);
  const units = new Map(
    [...evaluatedUnits].filter(([path, evaluated]) => !parents.has(path) && isUnit(codebase, evaluated, included)),
  );
  const stacks = new Map<string, string[]>();
  const directories = new Set(
    components.flatMap(({ kind, path, top }) => [posix.dirname(top), ...(kind === "unit" ? [] : [path])]),
  );
  for (const [path, { component }] of units) {
    for (const directory of component === null ? [] : [path, ...ancestorsOf(path)]) {
      if (!directories.has(directory) || !isBelow(directory, posix.dirname(component?.top ?? "."))) continue;
      if (stacks.get(directory)?.push(path) === undefined) stacks.set(directory, [path]);
    }
  }
  const sources = [...evaluatedUnits.values()].flatMap((evaluated) =>
    evaluated.sourced || evaluated.context.findings.lackedValues ? evaluated.origins.local : [],
  );
  const used = new Set([...templates, ...sources, ...parents].map((path) => codebase.layout.resolve(path).path));
  const passedOver = new Map<string, NoUnit>();
  for (const file of files) {
    const template = isStackFile(file) ? stackTemplates.has(file) : templates.has(posix.dirname(file));
    if (template) passedOver.set(file, unfilled.has(file) ? "unfilled" : "template");
  }
  for (const [path, { context }] of evaluatedUnits) {
    const parent = included.has(context.file) || parents.has(path);
    if (!units.has(path))
      passedOver.set(context.file, parent ? "parent" : context.findings.lackedValues ? "unfilled" : "idle");
  }
  return { units, stacks, used, passedOver };
}

/** Parents whose .tf files, such as a variables.tf that they hand to their children, have nothing to apply. */
async function parentsWithModules(
  codebase: Codebase,
  evaluatedUnits: ReadonlyMap<string, EvaluatedUnit>,
  included: ReadonlySet<string>,
): Promise<Set<string>> {
  const readFromBelow = new Set<string>();
  for (const [path, { context }] of evaluatedUnits) {
    for (const { file, directory } of context.findings.configs) {
      if (path !== directory && isBelow(path, directory)) readFromBelow.add(file);
    }
  }
  const parents = new Set<string>();
  for (const [path, { context, config, component, sourced }] of evaluatedUnits) {
    const shared = included.has(context.file) || (readFromBelow.has(context.file) && !sourced);
    const names = codebase.sourcesIn(path);
    if (!shared || component !== null || names.length === 0 || config?.includes.length !== 0) continue;
    const applies = (await codebase.parse(names)).some(
      ({ body, fault }) => fault !== null || members(body).some(([type]) => /^(resource|module|output)$/.test(type)),
    );
    if (!applies) parents.add(path);
  }
  return parents;
}

/** A terragrunt.hcl may also be a parent for others to include, or a template that waits for `values`. */
function isUnit(codebase: Codebase, evaluated: EvaluatedUnit, included: ReadonlySet<string>): boolean {
  const { context, config, component, value } = evaluated;
  if (component !== null) return true;
  if (context.findings.lackedValues) return false;
  if (codebase.sourcesIn(context.directory).length > 0 || (config?.includes.length ?? 0) > 0) return true;
  if (included.has(context.file)) return false;
  const generated = strings(at(elementsOf(at(value, "generate")), "contents"));
  return (
    evaluated.sourced ||
    context.findings.failed ||
    generated.some((text) => /^[ \t]*(resource|module|output)[ \t]+"/m.test(text))
  );
}
