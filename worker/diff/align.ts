const MAX_CELLS = 4_000_000;

/** A hunk that differs, or one item that does not. The numbers are places in the two sequences. */
type Hunk = { same: true; before: number; after: number } | { same: false; before: number[]; after: number[] };

/**
 * The places of a longest common subsequence. Where the table would be too large, only the common ends count. The `diff`
 * package pairs repeated items differently, which would change both the diffs and what `formerSecrets` hides.
 */
function commonPlaces(before: readonly string[], after: readonly string[]): [number, number][] {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head += 1;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail += 1;
  const [rows, columns] = [before.length - head - tail, after.length - head - tail];
  const places = Array.from({ length: head }, (_, index): [number, number] => [index, index]);
  if (rows * columns > 0 && rows * columns <= MAX_CELLS) {
    const table = new Uint16Array((rows + 1) * (columns + 1));
    const longest = (row: number, column: number): number => table[row * (columns + 1) + column] ?? 0;
    const equal = (row: number, column: number): boolean => before[head + row] === after[head + column];
    for (let row = rows - 1; row >= 0; row -= 1) {
      for (let column = columns - 1; column >= 0; column -= 1) {
        table[row * (columns + 1) + column] = equal(row, column)
          ? longest(row + 1, column + 1) + 1
          : Math.max(longest(row + 1, column), longest(row, column + 1));
      }
    }
    for (let [row, column] = [0, 0]; row < rows && column < columns;) {
      if (equal(row, column)) places.push([head + row++, head + column++]);
      else if (longest(row + 1, column) >= longest(row, column + 1)) row += 1;
      else column += 1;
    }
  }
  for (let left = tail; left > 0; left -= 1) places.push([before.length - left, after.length - left]);
  return places;
}

function range(start: number, end: number): number[] {
  return Array.from({ length: end - start }, (_, index) => start + index);
}

/** Covers every place of both sequences once, in order. */
export function align(before: readonly string[], after: readonly string[]): Hunk[] {
  const hunks: Hunk[] = [];
  let [row, column] = [0, 0];
  const differUpTo = (nextRow: number, nextColumn: number): void => {
    if (nextRow > row || nextColumn > column)
      hunks.push({ same: false, before: range(row, nextRow), after: range(column, nextColumn) });
    [row, column] = [nextRow + 1, nextColumn + 1];
  };
  for (const [nextRow, nextColumn] of commonPlaces(before, after)) {
    differUpTo(nextRow, nextColumn);
    hunks.push({ same: true, before: nextRow, after: nextColumn });
  }
  differUpTo(before.length, after.length);
  return hunks;
}
