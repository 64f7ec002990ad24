import { expect, test, vi } from "vitest";
import { untilThereIsTime } from "../../../src/server/reconcile/pacing.ts";

test.each([
  ["at once when no other runs", false, [], 0],
  ["when the server is idle", true, [1, 0.9, 0.1], 3],
  ["in the end, in a server that is always busy", true, [], 50],
])("a reconcile starts %s", async (_, isReconciling, utilizations: number[], expected) => {
  let looks = 0;
  vi.spyOn(performance, "eventLoopUtilization").mockImplementation((since) => ({
    idle: 0,
    active: 0,
    utilization: since === undefined ? 0 : (utilizations[looks++] ?? 1),
  }));
  await untilThereIsTime(() => isReconciling);
  expect(looks).toBe(expected);
});
