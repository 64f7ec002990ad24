import { expect, test } from "vitest";
import { IdleThrottle } from "../../../src/server/reconcile/idle-throttle.ts";

const [noisy, other] = [1, 2].map((number) => ({ kind: "pull", repositoryId: 1, number }));

/** The pause after the last of these reconciles, which ends at time 0. */
function afterReconciles(throttle, records, gapMs = 10) {
  return records
    .map((record, index) => throttle.pauseAfter(noisy, record, (index + 1 - records.length) * gapMs))
    .at(-1);
}

test("a subject that keeps being woken for nothing is paused, and no other is", () => {
  const [throttle, record] = [new IdleThrottle(), {}];
  expect(afterReconciles(throttle, Array(5).fill(record))).toBe(2000);
  expect([throttle.pauseAfter(other, record, 1), throttle.pauseAfter(noisy, record, 2000)]).toEqual([0, 2000]);
});

test.each([
  ["a few idle reconciles", Array(4).fill({}), 10],
  ["a reconcile that changed something", [...Array(9).fill({}), {}], 10],
  ["idle reconciles that are far apart", Array(9).fill({}), 3000],
])("there is no pause after %s", (_, records, gapMs) => {
  expect(afterReconciles(new IdleThrottle(), records, gapMs)).toBe(0);
});
