import type { Config } from "../../config/repository/config.ts";
import { pathFilter } from "../../config/repository/patterns.ts";
import type { Target } from "../../config/repository/placeholders.ts";
import { isGlob, splitTarget } from "../../config/repository/stack-ids.ts";
import { MAX_TARGETS, TARGET_NAME } from "../../domain/stacks/target-limits.ts";
import { type Checked, refusal } from "../../domain/text/problem.ts";
import { code, plural } from "../../domain/text/text.ts";
import type { Tree } from "../git/tree.ts";
import { Codebase } from "../modules/codebase.ts";
import { dialectOf } from "../modules/module.ts";
import { separateSharers } from "../states/shared-states.ts";
import { findUnits } from "../terragrunt/units.ts";
import { withoutCalledModules } from "./computed-calls.ts";
import type { Context } from "./context.ts";
import { EffectiveConfig } from "./effective-config.ts";
import { findRoots, type Roots, withoutSharedFileDirectories } from "./find-roots.ts";
import { type Listing, buildList, targetIn } from "./listed-targets.ts";
import { asWorkspaceList, workspacesOf } from "./listed-workspaces.ts";
import type { Root, StackDirectory } from "./root.ts";
import { TreeScan } from "./tree-scan.ts";

const MAX_STACKS = 20_000;

const TOO_MANY = refusal(
  `The repository has more than ${plural(MAX_STACKS, "stack")}, counting each target.`,
  "Give `targets` to fewer directories, or split the repository.",
);

async function findDirectories(
  codebase: Codebase,
  effectiveConfig: EffectiveConfig,
): Promise<{ directories: StackDirectory[]; found: Roots }> {
  const { named } = effectiveConfig;
  const { units, used } = await findUnits(codebase);
  const found = await findRoots(codebase, named, used, (path) =>
    dialectOf(effectiveConfig.keysOfDirectory(path).binary ?? "tofu"),
  );
  const isPath = (name: string): boolean =>
    codebase.layout.isDirectory(name) || (!isGlob(name) && splitTarget(name) === null);
  const packaged = [...named].filter(
    (name) => isPath(name) && !codebase.isIgnoredDirectory(name) && effectiveConfig.keysOfDirectory(name).source,
  );
  const directories = new Map<string, StackDirectory>(
    [...found.paths, ...packaged].map((path) => [path, { path, unit: null }]),
  );
  for (const unit of units) directories.set(unit.path, { path: unit.path, unit });
  return { directories: [...directories.values()].filter(({ path }) => effectiveConfig.admits(path)), found };
}

/** Finds the stacks of a tree whose own planlock.yml, `config`, counts in full. */
export function scanDefaultBranch(
  tree: Tree,
  config: Config,
  lists: Listing["lists"],
  context: Context,
): Promise<Checked<TreeScan>> {
  return scanTree(tree, new EffectiveConfig(config, config, null, []), { lists, held: [] }, context);
}

/** Finds every stack of one tree. */
export async function scanTree(
  tree: Tree,
  effectiveConfig: EffectiveConfig,
  listing: Listing,
  context: Context,
): Promise<Checked<TreeScan>> {
  const { raw, policyPaths } = effectiveConfig.trusted;
  const earlier = effectiveConfig.defaultRoots?.codebase;
  const loaded = await Codebase.of(tree, pathFilter(raw.ignore ?? []), context, policyPaths, earlier);
  if (!loaded.ok) return loaded;
  const codebase = loaded.value;
  const { directories, found } = await findDirectories(codebase, effectiveConfig);
  const keyed = directories.map((directory) => ({ directory, keys: effectiveConfig.keysOfDirectory(directory.path) }));
  if (keyed.reduce((sum, { keys }) => sum + (keys.targets?.length ?? 1), 0) > MAX_STACKS) return TOO_MANY;

  const build = (directory: StackDirectory, target: Target | null): Promise<Root> =>
    effectiveConfig.buildRoot(codebase, directory, target, context);
  const roots: Root[] = [];
  const statesByName = new Map<string, Set<string>>();
  const add = (root: Root): void => {
    roots.push(root);
    for (const name of [root.id, root.path]) {
      statesByName.set(name, (statesByName.get(name) ?? new Set<string>()).add(root.state.id));
    }
  };
  const unlisted = new Set<Root>();
  for (const { directory, keys } of keyed) {
    if (keys.targets_from) {
      const patterns = [effectiveConfig.trusted, effectiveConfig.own].flatMap((config) =>
        config.targetPatterns(directory.path),
      );
      const keysFor = (target: string | null): Root["keys"] =>
        target === null ? keys : effectiveConfig.keysFor(directory.path, target);
      let list = await buildList(codebase, directory, patterns.toSorted(), keysFor, context);
      if ("workspaces" in keys.targets_from) {
        list = asWorkspaceList(list, await build(directory, null));
      }
      const given = list.wiring.workspaces === null ? undefined : workspacesOf(list, listing);
      if (given === undefined) unlisted.add(list);
      add(given?.blocked ? { ...list, blocked: given.blocked } : list);
      if (roots.length + (given?.names.length ?? 0) > MAX_STACKS) return TOO_MANY;
      for (const name of given?.names ?? []) add(await build(directory, { name, labels: {} }));
    } else {
      for (const target of keys.targets ?? [null]) add(await build(directory, target));
    }
  }

  // A list may come from a target that another list gives.
  for (let before = Infinity; unlisted.size < before;) {
    before = unlisted.size;
    for (const list of unlisted) {
      const { from = "", output } = list.wiring.targetsFrom ?? {};
      const given = listing.lists.find((one) => one.output === output && statesByName.get(from)?.has(one.state));
      if (given === undefined) continue;
      const names = new Set(given.names);
      if (names.size > MAX_TARGETS || given.names.some((name) => !TARGET_NAME.test(name))) return badList(list);
      if (roots.length + names.size > MAX_STACKS) return TOO_MANY;
      unlisted.delete(list);
      for (const name of names) add(await build(list, { name, labels: {} }));
    }
  }

  const lists = new Map(roots.filter(({ kind }) => kind === "targets").map((list) => [list.path, list]));
  for (const { state, stackId } of listing.held) {
    const { path = "", target: name = "" } = targetIn(stackId) ?? {};
    const directory = lists.get(path);
    if (directory === undefined || statesByName.get(path)?.has(state)) continue;
    const root = await build(directory, { name, labels: {} });
    if (root.state.id === state) add(root);
  }
  roots.sort((a, b) => (a.id < b.id ? -1 : 1));
  const stacks = withoutSharedFileDirectories(roots, effectiveConfig.named);
  const pending = new Set(stacks.flatMap((root) => (unlisted.has(root) ? root.path : [])));
  const scan = new TreeScan({ codebase, effectiveConfig, found, roots: separateSharers(stacks), pending });
  return { ok: true, value: await withoutCalledModules(scan) };
}

function badList({ path }: Root): Checked<never> {
  const summary = `The output that gives ${code(path)} its targets is not a list of up to ${MAX_TARGETS} target names.`;
  return refusal(summary, "Use up to 63 letters, digits, `.`, `_` and `-` in each name.");
}
