import { posix } from "node:path";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { at } from "../hcl/values.ts";
import type { Declared } from "./evaluation/config.ts";
import { type FileContext, contextOf, type TreeContext } from "./evaluation/context.ts";
import { Findings, withinLimits } from "./evaluation/findings.ts";
import type { Mount } from "./evaluation/generated-disk.ts";
import { originsOf } from "./evaluation/origins.ts";
import { generatedPath, readStackFile } from "./evaluation/stack-file.ts";
import { STACK_FILE } from "./file-names.ts";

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
  tree: TreeContext,
  files: readonly string[],
): Promise<{ components: Component[]; unfilled: Set<string>; templates: Set<string> }> {
  const made: Component[] = [];
  let level = files.map((top): Component => {
    const path = posix.dirname(top);
    const mount = { template: path, values: null, autoinclude: null, injected: [] };
    return { kind: "stack", path, top, above: [], findings: new Findings(), ...mount };
  });
  const templates = new Set<string>();
  const fragments = new Set<string>();
  while (level.length > 0) {
    let room = MAX_COMPONENTS - made.length;
    const expanded = await tree.contents.evaluateAll(level, (stack) => expand(tree, stack));
    level = [];
    for (const [stack, { components, lackedValues, included }] of expanded) {
      for (const file of included) fragments.add(file);
      if (lackedValues && stack.above.length === 0) templates.add(stack.top);
      room -= components.length;
      const summary = `The stack files make more than ${MAX_COMPONENTS.toLocaleString("en")} units and stacks.`;
      const kept =
        room >= 0 ? components : [unlisted(stack, stack.findings, { summary, remedy: "Split the repository." })];
      for (const component of templates.has(stack.top) ? [] : kept) {
        made.push(component);
        if (component.path !== posix.dirname(component.top)) tree.disk.mounts.set(component.path, component);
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
  tree.disk.mounts.clear();
  tree.shared.clear();
  for (const component of kept) {
    if (component.path !== posix.dirname(component.top)) tree.disk.mounts.set(component.path, component);
  }
  return { components: kept, unfilled, templates };
}

function isCircular({ kind, template, above }: Component): boolean {
  return kind !== "unit" && template !== null && above.includes(template);
}

function expand(tree: TreeContext, stack: Component): Expansion {
  const context = contextOf(tree, posix.join(stack.path, STACK_FILE));
  const { findings } = context;
  findings.addAll(stack.findings);
  const refuse = (summary: string, remedy: string): Expansion => ({
    components: [unlisted(stack, findings, { summary, remedy })],
    lackedValues: findings.lackedValues,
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
    const summary = `The stack ${name} holds itself, or is nested more than ${MAX_NESTING} deep.`;
    return refuse(summary, "Correct its `source`.");
  }
  if (tree.disk.kind(context.file) !== "file") {
    return refuse(`The source of the stack ${name} has no ${STACK_FILE}.`, "Correct its `source`.");
  }

  findings.read(tree.disk.real(context.file), "own");
  const file = withinLimits(findings, () => readStackFile(context));
  const components = withinLimits(findings, () =>
    file?.declared.map((declared) => componentOf(context, stack, declared)),
  );
  if (findings.problems.size > 0) return { components: [unlisted(stack, findings)], lackedValues: false, included: [] };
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
  return { components, lackedValues: findings.lackedValues, included: file.included };
}

function componentOf(
  context: FileContext,
  stack: Component,
  { kind, value, autoinclude, injected }: Declared,
): Component | undefined {
  const path = generatedPath(stack.path, value);
  if (path === undefined || at(value, "source").every((source) => source === null)) return undefined;

  const findings = new Findings();
  findings.addAll(context.findings);
  const { local, remote } = originsOf({ ...context, findings }, value);
  if (local.length > 1) findings.everything ??= "its `source` may be one of several directories";
  if (kind === "stack" && local.length + Number(remote) > 1) return undefined;
  const given = at(value, "values");
  const mount = {
    template: local[0] ?? null,
    values: given.length > 0 ? given : null,
    autoinclude,
    injected,
    findings,
  };
  return { kind, path, top: stack.top, above: [...stack.above, stack.template ?? stack.path], ...mount };
}

function unlisted(stack: Component, found: Findings, problem?: Problem): Component {
  const findings = new Findings();
  findings.addAll(found);
  // A source that is missing is the cause of whatever else went wrong.
  for (const missing of found.missing) findings.problems.add(missing);
  if (problem !== undefined && findings.problems.size === 0) findings.problems.add({ file: stack.top, ...problem });
  findings.failed = true;
  return { ...stack, kind: "unlisted", findings };
}
