import type { DiscoveryRequest } from "../../domain/stacks/discovery.ts";
import type { Code } from "../../domain/stacks/stack.ts";
import type { Checked } from "../../domain/text/problem.ts";
import type { Tree } from "../git/tree.ts";
import type { TreeScan } from "../roots/tree-scan.ts";

/** The base branch, the base with the pull request merged into it, and the paths at which the two differ. */
export interface Change {
  base: TreeScan;
  merged: TreeScan;
  paths: readonly string[];
}

/** A state that the pull request holds. */
export interface Hold {
  state: string;
  stackId: string;
  /** What was last applied to the state, if anything. It is scanned only for a state that has gone. */
  applied: {
    code: Code;
    scan(): Promise<Checked<TreeScan>>;
    /** The merged tree as it is now, under the planlock.yml that stood then. */
    underItsRules(): Promise<Checked<TreeScan>>;
  } | null;
}

export interface CompareRequest extends Pick<
  DiscoveryRequest,
  "limits" | "lists" | "comparesStates" | "earlierApplies"
> {
  /** The default branch's tree. Where two of the three trees are one commit, pass one object for both. */
  rules: Tree;
  base: Tree;
  merged: Tree;
  added: readonly string[];
  held: readonly Hold[];
  /** The files that have been pushed since the last plans. */
  pushed?: readonly string[] | undefined;
  /** The files that the change's commits touch. Asks for its footprint. */
  history?: readonly string[] | undefined;
}
