import { isDeepStrictEqual } from "node:util";
import type { DiscoveryRequest } from "../../domain/stacks/discovery.ts";
import type { Footprint } from "../../domain/stacks/footprint.ts";
import { changedPaths, type Tree } from "../git/tree.ts";
import { faultsOf } from "../graph/faults.ts";
import { Graph } from "../graph/graph.ts";
import { policiesIn } from "../inputs/policy-files.ts";
import { brokenNotes } from "../notes/file-notes.ts";
import { faultNotes } from "../notes/graph-notes.ts";
import type { Context } from "../roots/context.ts";
import { DefaultBranch } from "../roots/default-branch.ts";
import { sameConfig } from "../settings/config-file.ts";
import { footprintOf } from "./footprint.ts";

export interface BranchMove extends Pick<DiscoveryRequest, "limits"> {
  from: Tree;
  to: Tree;
  /** The default branch's tree. Absent where that is the branch that moved, and so each tree gives its own rules. */
  rules?: Tree;
}

async function graphOf(tree: Tree, { rules = tree, limits }: BranchMove, context: Context): Promise<Graph | undefined> {
  const defaultBranch = await DefaultBranch.read(rules, { limits, lists: [] }, context);
  if (!defaultBranch.ok) return undefined;
  const scan = await defaultBranch.value.scan(tree);
  const graph = scan.ok ? await Graph.of(scan.value) : scan;
  return graph.ok ? graph.value : undefined;
}

/** What shows in every pull request's discovery, whichever stacks it affects. */
function commonToAll(graph: Graph): unknown[] {
  const { scan } = graph;
  const faults = faultsOf(graph);
  return [
    faults.map(({ key, roots }) => [key, roots.map(({ id }) => id)]),
    faultNotes(faults),
    brokenNotes(scan),
    policiesIn(scan.codebase.layout, [...scan.effectiveConfig.trusted.policyPaths]),
  ];
}

/** What a push to a base branch has changed for the pull requests onto it. Undefined where that may be anything. */
export async function footprintOfMove(move: BranchMove, context: Context): Promise<Footprint | undefined> {
  if (!sameConfig(move.from, move.to)) return undefined;
  const [base, merged] = [await graphOf(move.from, move, context), await graphOf(move.to, move, context)];
  if (base === undefined || merged === undefined) return undefined;
  if (!isDeepStrictEqual(commonToAll(base), commonToAll(merged))) return undefined;
  const change = { base: base.scan, merged: merged.scan, paths: changedPaths(move.from, move.to) };
  return footprintOf(change, { base, merged });
}
