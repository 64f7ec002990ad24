import { posix } from "node:path";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { at } from "../hcl/values.ts";
import type { Mount } from "./disk.ts";
import { originsOf } from "./origins.ts";
import { type Site, siteOf, type World } from "./site.ts";
import { type Declared, generatedPath, readStackFile, STACK_FILE } from "./stack-file.ts";
import { Trail, within } from "./trail.ts";

const MAX_NESTING = 10;
const MAX_COMPONENTS = 10_000;

/** A directory that a stack file makes, or the stack file's own. */
export interface Component extends Mount {
  /** `unlisted` is a stack whose units cannot be known. */
  kind: "unit" | "stack" | "unlisted";
  path: string;
  /** The committed stack file. */
  top: string;
  /** The directories of the tree that hold the stack files above it. */
  above: readonly string[];
}

interface Expansion {
  components: Component[];
  lackedValues: boolean;
  /** The files that the stack file includes. */
  included: readonly string[];
}

/** Everything that the committed stack files make. Those that are only templates make nothing. */
export async function expandStacks(
  world: World,
  files: readonly string[],
): Promise<{ components: Component[]; unfilled: Set<string>; templates: Set<string> }> {
  const made: Component[] = [];
  let level = files.map((top): Component => {
    const path = posix.dirname(top);
    const mount = { template: path, values: null, autoinclude: null, injected: [] };
    return { kind: "stack", path, top, above: [], trail: new Trail(), ...mount };
  });
  const templates = new Set<string>();
  const fragments = new Set<string>();
  while (level.length > 0) {
    let room = MAX_COMPONENTS - made.length;
    const expanded = await world.contents.settle(level, (stack) => expand(world, stack));
    level = [];
    for (const [stack, { components, lackedValues, included }] of expanded) {
      for (const file of included) fragments.add(file);
      if (lackedValues && stack.above.length === 0) templates.add(stack.top);
      room -= components.length;
      const summary = `The stack files make more than ${MAX_COMPONENTS.toLocaleString("en")} units and stacks.`;
      const kept =
        room >= 0 ? components : [unlisted(stack, stack.trail, { summary, remedy: "Split the repository." })];
      for (const component of templates.has(stack.top) ? [] : kept) {
        made.push(component);
        if (component.path !== posix.dirname(component.top)) world.disk.mounts.set(component.path, component);
        if (component.kind === "stack") level.push(component);
      }
    }
  }

  const unfilled = new Set(templates);
  const circular = new Set(made.filter(isCircular).map(({ top }) => top));
  for (const { path, template, top } of made) {
    for (const directory of circular.has(top) ? [] : [template, path]) {
      if (directory !== null && directory !== posix.dirname(top)) templates.add(posix.join(directory, STACK_FILE));
    }
  }
  for (const file of fragments) templates.add(file);
  const kept = made.filter(({ top }) => !templates.has(top));
  world.disk.mounts.clear();
  world.shared.clear();
  for (const component of kept) {
    if (component.path !== posix.dirname(component.top)) world.disk.mounts.set(component.path, component);
  }
  return { components: kept, unfilled, templates };
}

function isCircular({ kind, template, above }: Component): boolean {
  return kind !== "unit" && template !== null && above.includes(template);
}

function expand(world: World, stack: Component): Expansion {
  const site = siteOf(world, posix.join(stack.path, STACK_FILE));
  const { trail } = site;
  trail.absorb(stack.trail);
  const refuse = (summary: string, remedy: string): Expansion => ({
    components: [unlisted(stack, trail, { summary, remedy })],
    lackedValues: trail.lackedValues,
    included: [],
  });
  const name = code(stack.path);
  if (stack.template === null) {
    return refuse(
      `The stack ${name} has a remote ${code("source")}, so its units cannot be known without fetching it.`,
      "Commit the stack's file to this repository, or list its units, whose sources may be remote.",
    );
  }
  if (isCircular(stack) || stack.above.length > MAX_NESTING) {
    return refuse(
      `The stack ${name} holds itself, or is nested more than ${MAX_NESTING} deep.`,
      "Correct its `source`.",
    );
  }
  if (world.disk.kind(site.file) !== "file") {
    return refuse(`The source of the stack ${name} has no ${STACK_FILE}.`, "Correct its `source`.");
  }

  trail.read(world.disk.real(site.file), "own");
  const file = within(trail, () => readStackFile(site));
  const components = within(trail, () => file?.declared.map((declared) => componentOf(site, stack, declared)));
  if (trail.problems.size > 0) return { components: [unlisted(stack, trail)], lackedValues: false, included: [] };
  if (file === undefined || !components?.every((component) => component !== undefined)) {
    return refuse(
      `The units of the stack ${name} cannot be known without running it.`,
      "Give each block a `source`, and a `path` below the stack that does not depend on the environment or on a command.",
    );
  }
  const paths = new Set<string>();
  const repeated = components.find(({ path }) => paths.size === paths.add(path).size);
  if (repeated !== undefined)
    return refuse(`Two blocks of the stack ${name} generate ${code(repeated.path)}.`, "Give each its own `path`.");
  return { components, lackedValues: trail.lackedValues, included: file.included };
}

function componentOf(
  site: Site,
  stack: Component,
  { kind, value, autoinclude, injected }: Declared,
): Component | undefined {
  const path = generatedPath(stack.path, value);
  if (path === undefined || at(value, "source").every((source) => source === null)) return undefined;

  const trail = new Trail();
  trail.absorb(site.trail);
  const { local, remote } = originsOf({ ...site, trail }, value);
  if (local.length > 1) trail.everything ??= "its `source` may be one of several directories";
  if (kind === "stack" && local.length + Number(remote) > 1) return undefined;
  const values = at(value, "values");
  const above = [...stack.above, stack.template ?? stack.path];
  return {
    kind,
    path,
    template: local[0] ?? null,
    values: values.length > 0 ? values : null,
    autoinclude,
    injected,
    top: stack.top,
    above,
    trail,
  };
}

function unlisted(stack: Component, found: Trail, problem?: Problem): Component {
  const trail = new Trail();
  trail.absorb(found);
  // A source that is missing is the cause of whatever else went wrong.
  for (const missing of found.missing) trail.problems.add(missing);
  if (problem !== undefined && trail.problems.size === 0) trail.problems.add({ file: stack.top, ...problem });
  trail.failed = true;
  return { ...stack, kind: "unlisted", trail };
}
