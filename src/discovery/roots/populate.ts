import type { Config } from "../../config/repository/config.ts";
import { pathFilter } from "../../config/repository/patterns.ts";
import { isGlob, splitTarget } from "../../config/repository/stack-ids.ts";
import { MAX_TARGETS, TARGET_NAME } from "../../domain/layers/outputs.ts";
import type { Checked } from "../../domain/text/problem.ts";
import { code, plural } from "../../domain/text/text.ts";
import { Codebase } from "../modules/codebase.ts";
import { withoutCalledModules } from "../modules/computed-calls.ts";
import { type Listing, placeList, targetIn } from "./listed-targets.ts";
import { asWorkspaceList, workspacesOf } from "./listed-workspaces.ts";
import { dialectOf } from "../modules/module.ts";
import { Proposals } from "./proposals.ts";
import type { Context, Root, Site } from "./root.ts";
import { findRoots, type Roots, withoutLenders } from "./roots.ts";
import { separateSharers } from "../states/shared-states.ts";
import { Survey } from "./survey.ts";
import { findUnits } from "../terragrunt/units.ts";
import type { Tree } from "../git/tree.ts";

const MAX_STACKS = 20_000;

const TOO_MANY: Checked<never> = {
  ok: false,
  problems: [
    {
      summary: `The repository has more than ${plural(MAX_STACKS, "stack")}, counting each target.`,
      remedy: "Give `targets` to fewer directories, or split the repository.",
    },
  ],
};

function namedIn({ trusted, own }: Proposals): Set<string> {
  return new Set([...trusted.named, ...own.named]);
}

async function findSites(codebase: Codebase, proposals: Proposals): Promise<{ sites: Site[]; found: Roots }> {
  const named = namedIn(proposals);
  const { units, used } = await findUnits(codebase);
  const found = await findRoots(codebase, named, used, (path) =>
    dialectOf(proposals.keysOfSite(path).binary ?? "tofu"),
  );
  const isPath = (name: string): boolean =>
    codebase.layout.isDirectory(name) || (!isGlob(name) && splitTarget(name) === null);
  const packaged = [...named].filter(
    (name) => isPath(name) && !codebase.isIgnoredDirectory(name) && proposals.keysOfSite(name).source,
  );
  const sites = new Map<string, Site>([...found.paths, ...packaged].map((path) => [path, { path, unit: null }]));
  for (const unit of units) sites.set(unit.path, { path: unit.path, unit });
  return { sites: [...sites.values()].filter(({ path }) => proposals.admits(path)), found };
}

/** Finds the stacks of a tree that is its own authority. `config` is that tree's planlock.yml. */
export function establish(
  tree: Tree,
  config: Config,
  lists: Listing["lists"],
  context: Context,
): Promise<Checked<Survey>> {
  return populate(tree, new Proposals(config, config, null, []), { lists, held: [] }, context);
}

/** Finds every stack of one tree. */
export async function populate(
  tree: Tree,
  proposals: Proposals,
  listing: Listing,
  context: Context,
): Promise<Checked<Survey>> {
  const { raw, policyPaths } = proposals.trusted;
  const loaded = await Codebase.of(
    tree,
    pathFilter(raw.ignore ?? []),
    context,
    policyPaths,
    proposals.established?.codebase,
  );
  if (!loaded.ok) return loaded;
  const codebase = loaded.value;
  const { sites, found } = await findSites(codebase, proposals);
  const keyed = sites.map((site) => ({ site, keys: proposals.keysOfSite(site.path) }));
  if (keyed.reduce((sum, { keys }) => sum + (keys.targets?.length ?? 1), 0) > MAX_STACKS) return TOO_MANY;

  const roots: Root[] = [];
  const statesByName = new Map<string, Set<string>>();
  const add = (root: Root): void => {
    roots.push(root);
    for (const name of [root.id, root.path]) {
      statesByName.set(name, (statesByName.get(name) ?? new Set<string>()).add(root.state.id));
    }
  };
  const unlisted = new Set<Root>();
  for (const { site, keys } of keyed) {
    if (keys.targets_from) {
      const patterns = [proposals.trusted, proposals.own].flatMap((config) => config.targetPatterns(site.path));
      const keysFor = (target: string | null): Root["keys"] =>
        target === null ? keys : proposals.keysFor(site.path, target);
      let list = await placeList(codebase, site, patterns.toSorted(), keysFor, context);
      if ("workspaces" in keys.targets_from) {
        list = asWorkspaceList(list, await proposals.place(codebase, site, null, context));
      }
      const given = list.wiring.workspaces === null ? undefined : workspacesOf(list, listing);
      if (given === undefined) unlisted.add(list);
      add(given?.blocked ? { ...list, blocked: given.blocked } : list);
      if (roots.length + (given?.names.length ?? 0) > MAX_STACKS) return TOO_MANY;
      for (const name of given?.names ?? []) add(await proposals.place(codebase, site, { name, labels: {} }, context));
    } else {
      for (const target of keys.targets ?? [null]) add(await proposals.place(codebase, site, target, context));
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
      for (const name of names) add(await proposals.place(codebase, list.site, { name, labels: {} }, context));
    }
  }

  const lists = new Map(roots.filter(({ kind }) => kind === "targets").map((list) => [list.path, list]));
  for (const { state, stackId } of listing.held) {
    const { path = "", target: name = "" } = targetIn(stackId) ?? {};
    const site = lists.get(path)?.site;
    if (site === undefined || statesByName.get(path)?.has(state)) continue;
    const root = await proposals.place(codebase, site, { name, labels: {} }, context);
    if (root.state.id === state) add(root);
  }
  roots.sort((a, b) => (a.id < b.id ? -1 : 1));
  const stacks = withoutLenders(roots, namedIn(proposals));
  const pending = new Set(stacks.flatMap((root) => (unlisted.has(root) ? root.path : [])));
  const survey = new Survey({ codebase, proposals, found, roots: separateSharers(stacks), pending });
  return { ok: true, value: await withoutCalledModules(survey) };
}

function badList({ path }: Root): Checked<never> {
  const summary = `The output that gives ${code(path)} its targets is not a list of up to ${MAX_TARGETS} target names.`;
  return { ok: false, problems: [{ summary, remedy: "Use up to 63 letters, digits, `.`, `_` and `-` in each name." }] };
}
