import { isGlob, splitTarget } from "../../config/repository/stack-ids.ts";
import { coverage } from "../../domain/rollouts/freeze-rules.ts";
import { refusal, type Checked, type Problem } from "../../domain/text/problem.ts";
import { code, didYouMean, plural, some } from "../../domain/text/text.ts";
import { awaitInventory, gapsIn } from "./inventory.ts";

const FIND_WITHIN_MS = 20_000;

function covered(stacks: string[], ids: readonly string[]): string[] {
  const covers = coverage({ stacks });
  return ids.filter((id) => covers({ id, path: splitTarget(id)?.path ?? id, rules: { knownAs: null } }));
}

/** A glob keeps its wildcards, and gets the nearest directory in front of them. */
function suggestion(pattern: string, ids: readonly string[]): string {
  const parts = pattern.split("/");
  const fixed = isGlob(pattern) ? parts.findIndex(isGlob) : parts.length;
  const near = ids.map((id) => [...id.split("/").slice(0, fixed), ...parts.slice(fixed)].join("/"));
  const candidates = new Set([...near, ...ids].flatMap((name) => [name, splitTarget(name)?.path ?? name]));
  candidates.delete(pattern);
  return didYouMean(pattern, [...candidates]) || "`planlock inventory` lists the stacks.";
}

export interface Reach {
  summary: string;
  /** The patterns that cover no stack. */
  unmatched: Problem[];
}

export function reachOf(name: string, patterns: string[], ids: readonly string[]): Reach {
  const all = covered(patterns, ids);
  const reach = all.length === 0 ? "no stack" : `${plural(all.length, "stack")}: ${some(all)}`;
  const again = `Set another freeze with its own \`--name\`, or lift this one with ${code(`--lift ${name}`)} and set it again.`;
  return {
    summary: `The freeze ${code(name)} covers ${reach}.`,
    unmatched: patterns
      .filter((pattern) => covered([pattern], ids).length === 0)
      .map((pattern) => ({
        summary: `${code(pattern)} matches no stack that is on the default branch, held or applied, so it stops none of them.`,
        remedy: `${suggestion(pattern, ids)} ${again}`,
      })),
  };
}

/** Only a whole and current list can show what a freeze covers. Without one, this gives the reasons. */
export async function findReach(repository: string, name: string, patterns: string[]): Promise<Checked<Reach>> {
  if (patterns.length === 0)
    return { ok: true, value: { summary: `The freeze ${code(name)} covers every stack.`, unmatched: [] } };
  const reply = await awaitInventory(repository, false, FIND_WITHIN_MS);
  if (!reply.ok) return reply;
  const { finding, stalled, fault, stacks } = reply.value;
  if (fault === null && finding && stalled.length === 0)
    return refusal("The default branch's stacks were not found in time.", "");
  const gaps = gapsIn(reply.value, false);
  const ids = stacks.map(({ id }) => id);
  return gaps.length > 0 ? { ok: false, problems: gaps } : { ok: true, value: reachOf(name, patterns, ids) };
}
