import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { SerialQueues } from "../../../worker/checkout/serial-queues.ts";

test("a task waits for its own key only, outlives a failure before it, and never starts once it is cancelled", async () => {
  const [queues, cancel, started] = [new SerialQueues(), new AbortController(), []];
  const task = (name) => async () => void started.push(name);
  let fail;
  const first = queues.run("a", () => new Promise((_, reject) => (fail = reject)));
  const cancelled = queues.run("a", task("cancelled"), cancel.signal);
  const last = queues.run("a", task("last"));
  await queues.run("b", task("other key"));

  cancel.abort(new Error("cancelled"));
  await expect(cancelled).rejects.toThrow("cancelled");
  await setImmediate();
  expect(started).toEqual(["other key"]);

  fail(new Error("failed"));
  await expect(first).rejects.toThrow("failed");
  await last;
  expect(started).toEqual(["other key", "last"]);
});
