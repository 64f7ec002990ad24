import { isGlob, splitTarget } from "../config/repository/stack-ids.ts";
import type { Problem } from "../domain/text/problem.ts";
import { coverage } from "../domain/rollouts/freeze-rules.ts";
import { code, didYouMean, plural, some } from "../domain/text/text.ts";
import { RepositoriesReply } from "../protocol/operator-api/replies.ts";
import { get } from "./api.ts";
import { awaitInventory, gapsIn } from "./inventory.ts";

const FIND_WITHIN_MS = 20_000;

/** A comma separates patterns, unless it is inside a glob's braces or brackets. */
export function splitPatterns(text: string): string[] {
  const parts: string[] = [];
  let [depth, start] = [0, 0];
  for (const { 0: mark, index } of text.matchAll(/[{}[\],]/g)) {
    if (mark !== ",") depth = Math.max(0, depth + ("{[".includes(mark) ? 1 : -1));
    else if (depth === 0) {
      parts.push(text.slice(start, index));
      start = index + 1;
    }
  }
  const patterns = [...parts, text.slice(start)].map((part) => part.trim()).filter(Boolean);
  return patterns.length > 0 ? patterns : [text];
}

/** `--stacks` takes every word after it, and so an `OWNER/REPO` that was typed last. */
export async function trailingRepository(words: readonly string[]): Promise<string | undefined> {
  if (words.length < 2) return undefined;
  const reply = await get("/repos", RepositoriesReply);
  const last = words.at(-1)?.toLowerCase();
  return reply.ok ? reply.value.repositories.find((name) => name.toLowerCase() === last) : undefined;
}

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
  slips: Problem[];
}

export function reachOf(name: string, patterns: string[], ids: readonly string[]): Reach {
  const all = covered(patterns, ids);
  const reach = all.length === 0 ? "no stack" : `${plural(all.length, "stack")}: ${some(all)}`;
  const again = `Set another freeze with its own \`--name\`, or lift this one with ${code(`--lift ${name}`)} and set it again.`;
  return {
    summary: `The freeze ${code(name)} covers ${reach}.`,
    slips: patterns
      .filter((pattern) => covered([pattern], ids).length === 0)
      .map((pattern) => ({
        summary: `${code(pattern)} matches no stack that is on the default branch, held or applied, so it stops none of them.`,
        remedy: `${suggestion(pattern, ids)} ${again}`,
      })),
  };
}

/** Only a whole and current list can show what a freeze covers. Without one, this gives the reasons. */
export async function findReach(repository: string, name: string, patterns: string[]): Promise<Reach | Problem[]> {
  const reply = await awaitInventory(repository, false, FIND_WITHIN_MS);
  if (!reply.ok) return reply.problems;
  const { finding, stalled, fault, stacks } = reply.value;
  if (fault === null && finding && stalled.length === 0)
    return [{ summary: "The default branch's stacks were not found in time.", remedy: "" }];
  const gaps = gapsIn(reply.value, false);
  const ids = stacks.map(({ id }) => id);
  return gaps.length > 0 ? gaps : reachOf(name, patterns, ids);
}
