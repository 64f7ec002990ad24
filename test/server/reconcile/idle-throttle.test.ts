import { expect, test } from "vitest";
import { IdleThrottle } from "../../../src/server/reconcile/idle-throttle.ts";

const [noisy, other] = [1, 2].map((number) => ({ kind: "pull", repositoryId: 1, number }));

function afterPasses(pullRecords, gapMs = 10) {
  const throttle = new IdleThrottle();
  for (const [index, record] of pullRecords.entries())
    throttle.passed(noisy, record, (index + 1 - pullRecords.length) * gapMs);
  return throttle;
}

test("a subject that is woken for nothing is paused, and is then given its pass unasked, once", () => {
  const throttle = afterPasses(Array(5).fill({}));
  expect([0, 1999].map((now) => throttle.admit([noisy, other], now))).toEqual([[other], [other]]);
  expect([2000, 2001].map((now) => throttle.admit([], now))).toEqual([[noisy], []]);
});

test.each([
  ["a few idle passes", Array(4).fill({}), 10],
  ["a pass that changed something", [...Array(9).fill({}), {}], 10],
  ["idle passes that are far apart", Array(9).fill({}), 3000],
])("there is no pause after %s", (_, pullRecords, gapMs) => {
  expect(afterPasses(pullRecords, gapMs).admit([noisy], 0)).toEqual([noisy]);
});
