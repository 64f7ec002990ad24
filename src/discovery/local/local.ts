import { basename } from "node:path";
import { DEFAULT_LIMITS } from "../../config/operator/allowlist.ts";
import type { DiscoveryRequest } from "../../domain/stacks/discovery.ts";
import type { Stack } from "../../domain/stacks/stack.ts";
import type { TargetList } from "../../domain/stacks/target-list.ts";
import type { Checked, Problem } from "../../domain/text/problem.ts";
import type { Tree } from "../git/tree.ts";
import { stackOf, stackOrList } from "../graph/describe.ts";
import { faultsOf } from "../graph/faults.ts";
import { foreignEngines } from "../graph/foreign-engines.ts";
import { Graph } from "../graph/graph.ts";
import { linkerFor } from "../graph/links.ts";
import { Sources } from "../modules/sources.ts";
import { refusalFor } from "../notes/limits.ts";
import type { Context } from "../roots/context.ts";
import { DefaultBranch } from "../roots/default-branch.ts";
import type { Fault } from "../roots/fault.ts";
import type { Root } from "../roots/root.ts";
import type { TreeScan } from "../roots/tree-scan.ts";
import { clashesInFile } from "../settings/clashes.ts";
import { readConfig } from "../settings/config-file.ts";
import { Rulebook } from "../settings/rules.ts";
import { openWorkingDirectory, type WorkingDirectory } from "./working-directory.ts";

export type LocalStack = Omit<Stack, "code"> & Pick<Root, "tooling">;
export type LocalStackOrList = LocalStack | TargetList<LocalStack>;

export interface LocalStacks {
  root: string;
  /** Tracked, or untracked and not ignored, from the root. */
  files: string[];
  tree: Tree;
  /** Each after all that it depends on, with links as if all were affected. */
  stacks: LocalStackOrList[];
}

export interface ScannedTree {
  scan: TreeScan;
  graph: Graph;
  faults: Fault[];
  /** The name of its planlock.yml, if it has one. */
  file: string | null;
}

interface LocalScan extends ScannedTree {
  directory: WorkingDirectory;
}

/** Stands for `{owner}` and `{repo}` where no remote gives them. */
export const UNNAMED = "planlock-unnamed-remote";

const NO_REMOTE: Problem = {
  summary: "The settings use `{owner}` or `{repo}`, and no `origin` remote says what they are.",
  remedy: "Add one with `git remote add origin URL`.",
};

export async function localContext({ git, root }: WorkingDirectory): Promise<Context> {
  const url = (await git?.attempt(["remote", "get-url", "origin"]))?.stdout.toString().trim() ?? "";
  const [, owner = UNNAMED, repo = UNNAMED] = /([^/:]+)\/([^/]+?)(?:\.git)?\/*$/.exec(url) ?? [];
  return { owner, repo, sources: new Sources(), ...(repo === UNNAMED && { checkout: basename(root) }) };
}

/** The working directory as it stands, under its own planlock.yml. */
export async function scanLocally(cwd: string, lists: DiscoveryRequest["lists"] = []): Promise<Checked<LocalScan>> {
  const opened = await openWorkingDirectory(cwd);
  if (!opened.ok) return opened;
  const directory = opened.value;
  const scanned = await scanWithGraph(directory.tree, await localContext(directory), lists);
  return scanned.ok ? { ok: true, value: { ...scanned.value, directory } } : scanned;
}

export async function scanWithGraph(
  tree: Tree,
  context: Context,
  lists: DiscoveryRequest["lists"] = [],
): Promise<Checked<ScannedTree>> {
  const { file, config } = await readConfig(tree);
  if (!config.ok) return config;
  const defaultBranch = await DefaultBranch.of(tree, config.value, { limits: DEFAULT_LIMITS, lists }, context);
  if (!defaultBranch.ok) return defaultBranch;
  const scan = defaultBranch.value.defaultScan;
  const clashes = clashesInFile(scan);
  if (clashes.length > 0) return refusalFor(clashes);
  const graph = await Graph.of(scan);
  if (!graph.ok) return graph;
  return { ok: true, value: { scan, graph: graph.value, faults: faultsOf(graph.value), file } };
}

/** The engines and versions that no stack could be run with. */
export function runRefusals({ scan, graph }: ScannedTree): Problem[] {
  return scan.roots.flatMap((root) => [...root.tooling.problems, ...foreignEngines(root, graph)]);
}

/** Every stack of the repository that `cwd` is in. `lists` are the outputs that `targets_from` names, once read. */
export async function localStacks(cwd: string, lists: DiscoveryRequest["lists"] = []): Promise<Checked<LocalStacks>> {
  const local = await scanLocally(cwd, lists);
  if (!local.ok) return local;
  const { directory, scan, graph, faults } = local.value;
  const blocking = faults.filter(({ inConfig, breaksOrder }) => inConfig || breaksOrder);
  if (blocking.length > 0) return refusalFor(blocking);

  const linker = linkerFor(graph, scan.roots, []);
  const rulebook = new Rulebook(scan, DEFAULT_LIMITS);
  const stacks: LocalStackOrList[] = [];
  let needsRemote = false;
  for (const root of graph.order.flat()) {
    const rules = rulebook.rulesFor(root);
    const stack = {
      ...(await stackOf({ root, graph }, linker)),
      rules,
      tooling: { ...root.tooling, problems: [...root.tooling.problems, ...foreignEngines(root, graph)] },
      direct: true,
      reason: "it was asked for",
    };
    needsRemote ||= JSON.stringify(stack).includes(UNNAMED);
    stacks.push(stackOrList(root, stack));
  }
  if (needsRemote) return { ok: false, problems: [NO_REMOTE] };
  const files = [...directory.tree.entries.keys()];
  return { ok: true, value: { root: directory.root, files, tree: directory.tree, stacks } };
}
