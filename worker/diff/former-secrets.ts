import { DIFF_LIMITS } from "../../src/protocol/artifacts/diff.ts";
import { canonicalJson } from "../drivers/plan/exact-json.ts";
import { REDACTED } from "../secrets/redactor.ts";
import { align } from "./align.ts";
import { documentIn } from "./display.ts";
import type { Mask } from "./mask.ts";
import { isMap, memberOf } from "./side.ts";

const MIN_LENGTH = 4;
const MAX_DEPTH = 100;

function marksIn(masked: string): number {
  return masked.split(REDACTED).length - 1;
}

/** What is left of `old` without the text that it shares with the two ends of `masked`. */
function inPlaceOfMarks(old: string, masked: string): string {
  const [head, tail] = [masked.indexOf(REDACTED), masked.length - masked.lastIndexOf(REDACTED) - REDACTED.length];
  let [start, end] = [0, 0];
  while (start < head && old[start] === masked[start]) start += 1;
  while (end < tail && start + end < old.length && old.at(-1 - end) === masked.at(-1 - end)) end += 1;
  return old.slice(start, old.length - end).trim();
}

/** Line by line, so that the other changes to a file stay readable. */
function inLines(old: string, maskedOld: string, maskedFresh: string): string[] {
  const real = old.split("\n", DIFF_LIMITS.characters);
  const [before, after] = [maskedOld.split("\n"), maskedFresh.split("\n")];
  const pick = (lines: readonly string[], places: readonly number[]): string =>
    places.map((place) => lines[place]).join("\n");
  return align(before, after).flatMap((hunk) => {
    if (hunk.same) return [];
    const pairs =
      hunk.before.length === hunk.after.length
        ? hunk.before.map((place, index) => ({ before: [place], after: hunk.after.slice(index, index + 1) }))
        : [hunk];
    return pairs
      .filter((pair) => marksIn(pick(after, pair.after)) > marksIn(pick(before, pair.before)))
      .map((pair) => inPlaceOfMarks(pick(real, pair.before), pick(after, pair.after)));
  });
}

/**
 * A secret that has been changed is no longer among the run's, and a state keeps no mark on its copies. So what stood
 * where a secret now stands is taken for the former one, which is in use until the plan is applied.
 */
export function formerSecrets(old: unknown, fresh: unknown, mask: Mask, depth = 0): string[] {
  if (old === fresh || depth > MAX_DEPTH) return [];
  const inside = (before: unknown, after: unknown): string[] => formerSecrets(before, after, mask, depth + 1);
  if (isMap(old) && isMap(fresh)) return Object.keys(old).flatMap((key) => inside(old[key], memberOf(fresh, key)));
  if (Array.isArray(old) && Array.isArray(fresh)) {
    return align(old.map(canonicalJson), fresh.map(canonicalJson)).flatMap((hunk) =>
      hunk.same ? [] : hunk.before.flatMap((place, index) => inside(old[place], fresh[hunk.after[index] ?? -1])),
    );
  }
  if (typeof old !== "string" || typeof fresh !== "string" || mask.covers(old)) return [];
  const masked = mask.text(fresh);
  if (!masked.includes(REDACTED)) return [];
  const documents = masked === REDACTED ? [] : [documentIn(old), documentIn(fresh)];
  if (documents[0] !== undefined && documents[1] !== undefined) return inside(documents[0], documents[1]);
  const found = masked === REDACTED ? [old] : inLines(old, mask.text(old), masked);
  return found.filter((text) => text.length >= MIN_LENGTH);
}
