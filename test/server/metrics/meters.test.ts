import { expect, test } from "vitest";
import { Meters } from "../../../src/server/metrics/meters.ts";

test("a silent run counts as lost when it is given up, and not when its result comes first", async () => {
  const task = { kind: "apply", stack: { rules: { pools: { apply: "default" } } } };
  const run = { id: "a", task, phase: "started", silentSince: 0 };
  const lost = async (after, reported?) => {
    const meters = new Meters();
    meters.runsChanged([run], after, 1000, reported);
    return /kind="apply",outcome="lost"\} (\d+)/.exec(await meters.registry.metrics())[1];
  };
  expect([await lost([{ ...run, phase: "lost" }]), await lost([], run), await lost([run])]).toEqual(["1", "0", "0"]);
});
