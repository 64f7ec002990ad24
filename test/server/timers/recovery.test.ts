import { expect, test } from "vitest";
import { EarlySweeps } from "../../../src/server/timers/recovery.ts";

/** The seconds of an hour at which a server sweeps early, if the database comes back in those that `endsAt` picks. */
function sweepTimes(endsAt: (second: number) => boolean): number[] {
  const sweeps = new EarlySweeps(300_000);
  let interruptions = 0;
  return Array.from({ length: 3600 }, (_, second) => second).filter((second) => {
    if (endsAt(second)) interruptions += 1;
    return sweeps.isDue(interruptions, second * 1000);
  });
}

test("an outage is followed by a sweep at once, and by one more", () => {
  expect(sweepTimes(() => false)).toEqual([]);
  expect(sweepTimes((second) => [10, 2000].includes(second))).toEqual([10, 40, 2000, 2030]);
});

test("a database that keeps failing gets no more early sweeps than regular ones, after the first few", () => {
  const times = sweepTimes(() => true);
  expect(times.slice(0, 11)).toEqual([0, 2, 6, 14, 30, 62, 126, 254, 510, 810, 1110]);
});
