import { setImmediate as nextTick } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { Pacer } from "../../../src/server/queue/pacer.ts";

/** How many times the pacer has looked at the event loop when each of two passes starts. The first never ends. */
async function looksBefore(utilizations: number[]) {
  let looks = 0;
  vi.spyOn(performance, "eventLoopUtilization").mockImplementation((since) => ({
    idle: 0,
    active: 0,
    utilization: since === undefined ? 0 : (utilizations[looks++] ?? 1),
  }));
  const [pacer, seen] = [new Pacer(), [] as number[]];
  void pacer.run(() => new Promise(() => seen.push(looks)));
  await pacer.run(async () => void seen.push(looks));
  return seen;
}

test("a first pass starts at once, and a second when the server is idle", async () => {
  expect(await looksBefore([1, 0.9, 0.1])).toEqual([0, 3]);
});

test("a pass that hangs in a busy server holds up the next only so long", async () => {
  expect(await looksBefore([])).toEqual([0, 50]);
});

test("a pass that fails makes room for the next", async () => {
  const [pacer, look] = [new Pacer(), vi.spyOn(performance, "eventLoopUtilization")];
  await expect(pacer.run(() => Promise.reject(new Error("failed")))).rejects.toThrow("failed");
  await pacer.run(() => nextTick());
  expect([look.mock.calls.length, pacer.waiting]).toEqual([0, 0]);
});
