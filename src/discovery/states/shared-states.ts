import { groupBy } from "../../domain/collections/group-by.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code, some } from "../../domain/text/text.ts";
import { fingerprint } from "../inputs/fingerprint.ts";
import type { Fault } from "../roots/fault.ts";
import { mayList } from "../roots/listed-workspaces.ts";
import type { Root } from "../roots/root.ts";
import type { TreeScan } from "../roots/tree-scan.ts";

/**
 * Stacks that lead to one state would destroy each other's resources, so none of them is planned. That is a mistake
 * where their backends are alike. Where they differ, as by `workspace_key_prefix`, only the `default` workspace is
 * shared, and the stacks just need to be given the workspaces that they are meant for.
 */

/** Blocks each stack whose state another stack may have, and gives it a state id of its own to be listed under. */
export function separateSharers(roots: readonly Root[]): Root[] {
  const byState = groupBy(roots, ({ state }) => state.id);
  const lists = roots.filter(({ content }) => content.kind === "targets" && content.defaultState !== undefined);
  return roots.map((root) => {
    if (root.kind === "targets") return root;
    const sharers = byState.get(root.state.id) ?? [];
    const listers = lists.filter((list) => mayList(list, root));
    if (sharers.length + listers.length < 2) return root;
    const id = fingerprint("sharer", [root.state.id, root.id]).slice(0, 16);
    return {
      ...root,
      state: { ...root.state, id, shared: root.state.id, durable: false },
      blocked: sharers.length > 1 ? sharedWithStacks(sharers) : sharedWithLists(root, listers),
    };
  });
}

function sharedWithStacks(sharers: readonly Root[]): Problem {
  const ids = some(sharers.map(({ id }) => id));
  if (sharers.every(({ state }) => state.backend === sharers[0]?.state.backend)) return sameState(sharers);
  return {
    summary: `${ids} have one state in common for their \`default\` workspace, so none of them is planned in it.`,
    remedy:
      "On the default branch, give them their workspaces in planlock.yml: `targets_from: workspaces` lists them from the backend, and `workspace` names one.",
  };
}

function sharedWithLists({ id, settings }: Root, lists: readonly Root[]): Problem {
  const workspace = settings.workspace ?? "default";
  return {
    summary: `The state of ${code(id)} is also the workspace ${code(workspace)} of ${some(lists.map(({ path }) => path))}, so each would destroy the other's resources.`,
    remedy: `Give one of them another backend key or workspace, or leave it out of the list with ${code(`targets_from: {workspaces: ["!${workspace}"]}`)}.`,
  };
}

function sameState(roots: readonly Root[]): Problem {
  const placeholder = roots.every(({ path }) => path === roots[0]?.path) ? "{target}" : "{stack}";
  return {
    summary: `${some(roots.map(({ id }) => id))} share one state, so each would destroy the other's resources.`,
    remedy: `Give each its own backend key or workspace. In planlock.yml, ${code(placeholder)} does that for many at once.`,
  };
}

/** A fault for each group of stacks that share a state through identical backends. */
export function sharedStates(scan: TreeScan): Fault[] {
  const sharers = scan.roots.filter(({ state }) => state.shared !== undefined);
  return [...groupBy(sharers, ({ state }) => `state ${state.shared} ${state.backend}`)].flatMap(([key, roots]) => {
    const last = roots.at(-1);
    if (last === undefined) return [];
    const lists = scan.roots.filter((list) => list.state.backend === last.state.backend && mayList(list, last));
    if (roots.length + lists.length < 2) return [];
    const problem = (): Problem => {
      const block = last.content.kind === "module" ? last.content.module.backend?.file : undefined;
      if (roots.length < 2) return { ...sharedWithLists(last, lists), file: block };
      if (roots.some(({ path }) => path !== last.path)) return { ...sameState(roots), file: block };
      const { file, line } = scan.own.originOf(last.path, null, [last.keys.targets ? "targets" : "targets_from"]);
      return { ...sameState(roots), file, line };
    };
    return [{ key, roots, inConfig: false, breaksOrder: false, problem }];
  });
}

/** Why some of these stacks would be blocked, less what a fault says already. */
export function blockedNotes(roots: readonly Root[], faults: readonly Fault[]): Problem[] {
  const faulty = new Set(faults.flatMap((fault) => fault.roots));
  const problems = roots.flatMap((root) => (faulty.has(root) ? [] : (root.blocked ?? [])));
  return [...new Map(problems.map((problem) => [problem.summary, problem])).values()];
}
