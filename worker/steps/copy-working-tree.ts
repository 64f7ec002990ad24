import { join } from "node:path";
import { isNeeded } from "../../src/discovery/git/git-needs.ts";
import type { Tree } from "../../src/discovery/git/tree.ts";
import type { Problem } from "../../src/domain/text/problem.ts";
import { type Baseline, inDirectory } from "../bundle/baseline.ts";
import { copyFiles, copyGitDirectories } from "../checkout/working-copy.ts";
import { MAX_COMMITTED_ENGINE_BYTES } from "../engines/find-engine.ts";
import { collect } from "../policy/collect.ts";
import { readPlainFile } from "../run-directory/untrusted.ts";
import type { Context } from "./context.ts";
import { give, type Step } from "./step.ts";
import type { TrustedFiles } from "./trusted-files.ts";

export interface WorkingTree {
  root: string;
  /** From `root`. */
  files: readonly string[];
  tree: Tree;
}

/** A laptop's checkout. The user trusts their own files, so the engine and the policies come from them too. */
export const copyWorkingTree: Step<
  Context & { workingTree: WorkingTree; baseline: Baseline },
  { trusted: TrustedFiles }
> = async ({ stack, directory: { paths }, run, baseline, workingTree: { root, files, tree } }) => {
  const { submodules = [], absent = new Map<string, Problem>() } = tree;
  const problems = [...absent].filter(([path]) => isNeeded(stack.needs, path)).map(([, problem]) => problem);
  if (problems.length > 0) return { ok: false, problems };
  // A Git LFS pointer is left out, so that nothing can take it for the content.
  await copyFiles(root, [...submodules, ...files.filter((file) => !absent.has(file))], paths.tree, run.signal);
  await copyGitDirectories(root, submodules, paths.tree);
  baseline.isCommitted = inDirectory(root);
  const trusted: TrustedFiles = {
    readEngine: (path) => readPlainFile(join(paths.tree, path), MAX_COMMITTED_ENGINE_BYTES),
    collectPolicies: async (policies) => give(await collect(tree, policies.paths)),
  };
  return give({ trusted });
};
