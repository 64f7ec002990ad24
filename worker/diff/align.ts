import { diffArrays } from "diff";

/** Time grows with the square of this. */
const MAX_EDITS = 4000;

/** A hunk that differs, or one item that does not. The numbers are places in the two sequences. */
type Hunk = { same: true; before: number; after: number } | { same: false; before: number[]; after: number[] };

interface Run {
  count: number;
  added?: boolean;
  removed?: boolean;
}

/** Past `MAX_EDITS`, only the common ends count as the same. */
function runsOf(before: readonly string[], after: readonly string[]): Run[] {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head += 1;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail += 1;
  const [old, fresh] = [before.slice(head, before.length - tail), after.slice(head, after.length - tail)];
  const middle = diffArrays(old, fresh, { maxEditLength: MAX_EDITS }) ?? [
    { count: old.length, removed: true },
    { count: fresh.length, added: true },
  ];
  return [{ count: head }, ...middle, { count: tail }];
}

/** Covers every place of both sequences once, in order. */
export function align(before: readonly string[], after: readonly string[]): Hunk[] {
  const hunks: Hunk[] = [];
  let [row, column] = [0, 0];
  for (const { count, added, removed } of runsOf(before, after)) {
    for (let left = count; left > 0; left -= 1) {
      const last = hunks.at(-1);
      if (!added && !removed) hunks.push({ same: true, before: row++, after: column++ });
      else if (last?.same !== false)
        hunks.push({ same: false, before: removed ? [row++] : [], after: added ? [column++] : [] });
      else if (removed) last.before.push(row++);
      else last.after.push(column++);
    }
  }
  return hunks;
}
