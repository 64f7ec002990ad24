import { posix } from "node:path";
import type { Code } from "../../domain/stacks/stack.ts";
import type { Checked, Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { typed } from "../../domain/text/typed-command.ts";
import { fingerprint } from "../inputs/fingerprint.ts";
import { hiddenBySubmodules } from "../inputs/needs.ts";
import { targetIn } from "../roots/listed-targets.ts";
import type { Root } from "../roots/root.ts";
import type { TreeScan } from "../roots/tree-scan.ts";
import { doubtsAboutRemoval } from "../terragrunt/units.ts";
import type { Change, Hold } from "./change.ts";
import { removalReason } from "./reason.ts";
import { leftItsList } from "./unlisted-workspaces.ts";

export interface Removal {
  id: string;
  root: Root;
  /** The scan of the code that the destroy is planned from. */
  scan: TreeScan;
  digest: string;
  reason: string;
  from: Code | "base";
}

/** The states that the base has, or that this pull request applied to, and that the merged tree no longer has. */
export async function findRemovals({ base, merged }: Change, held: readonly Hold[]): Promise<Checked<Removal[]>> {
  // A broken stack file, and the templates that it hid, stand as units of their own until it is repaired.
  const resolved = (path: string): boolean =>
    merged.found.called.has(path) || merged.roots.some(({ unit }) => posix.dirname(unit?.generatedBy ?? "/") === path);
  const repaired = ({ state, path, unit }: Root): boolean =>
    !state.certain && (merged.within(path).length > 0 || (unit !== null && resolved(path)));
  // Until a directory's list is read, any of its states may still be one of its targets.
  const undecided = (path = ""): boolean => merged.pending.has(path);
  const inBase = new Set(
    base.roots
      .filter((root) => root.state.durable && !repaired(root) && (root.kind === "targets" || !undecided(root.path)))
      .filter((root) => merged.sharing(root.state.id).length === 0 && !leftItsList(root, { base, merged }))
      .map((root) => root.state.id),
  );
  const applied = held.filter((hold) => hold.applied !== null && !undecided(targetIn(hold.stackId)?.path));
  const states = new Set([...inBase, ...applied.map((hold) => hold.state).toSorted()]);

  const removals: Removal[] = [];
  const problems: Problem[] = [];
  const refuse = (id: string, why: string, remedy: string): void => {
    const orUnlock = `or have a maintainer comment ${typed("unlock", id)}`;
    problems.push({ summary: `${code(id)} was applied ${why}.`, remedy: `${remedy}, ${orUnlock}.` });
  };
  const taken = new Set(merged.roots.map((root) => root.id));
  for (const state of states) {
    if (merged.sharing(state).length > 0) continue;
    const hold = applied.find((candidate) => candidate.state === state);
    const formerly = await hold?.applied?.underItsRules();
    if (hold !== undefined && formerly?.ok === true && formerly.value.sharing(state).length > 0) {
      const why = "here, and the default branch's planlock.yml has since stopped leading to its state";
      refuse(hold.stackId, why, "Undo that change to planlock.yml");
      continue;
    }
    const from = hold?.applied?.code ?? "base";
    const source: Checked<TreeScan> = (await hold?.applied?.scan()) ?? { ok: true, value: base };
    const root = source.ok ? source.value.sharing(state)[0] : undefined;
    // A later release may know an address better. The stack's plan then shows whether its state is the one that was applied.
    const reidentified = source.ok && root === undefined ? source.value.at(hold?.stackId ?? "") : undefined;
    if (reidentified !== undefined && merged.sharing(reidentified.state.id).length > 0) continue;
    if (!source.ok || root === undefined) {
      const why = "and is now gone, and the code that was applied does not lead to its state";
      refuse(hold?.stackId ?? state, why, "Restore the stack");
      continue;
    }
    if (leftItsList(root, { base, merged })) {
      const why = "here, and is no longer among the workspaces that its directory lists";
      refuse(root.id, why, "Bring it back into the list");
      continue;
    }
    // A file that no longer parses hides a state; it does not remove one.
    const inputs = await source.value.inputs(root);
    problems.push(
      ...hiddenBySubmodules(merged.tree, inputs),
      ...(merged.found.modules.find((module) => module.directory === root.path)?.problems ?? []),
      ...merged.within(root.path).flatMap((now) => now.problems),
      ...(root.unit === null ? [] : await doubtsAboutRemoval(merged.codebase, root.unit)),
    );

    const digest = fingerprint("removal", inputs.digest);
    const reason = removalReason(root, merged, !inBase.has(state));
    removals.push({ id: freeId(root.id, taken), root, scan: source.value, digest, reason, from });
  }
  return problems.length > 0 ? { ok: false, problems } : { ok: true, value: removals };
}

/** Reserves an id for a removed stack, with a `:removed` suffix if another stack now has its name. */
export function freeId(name: string, taken: Set<string>): string {
  let id = name;
  for (let count = 1; taken.has(id); count += 1) id = `${name}:removed${count === 1 ? "" : `-${count}`}`;
  taken.add(id);
  return id;
}
