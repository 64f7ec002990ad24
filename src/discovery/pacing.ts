import { setImmediate } from "node:timers/promises";

const BUSY_MS = 20;
let lastYield = 0;

/**
 * Call this between the steps of a long computation, so that the worker's heartbeats and an abort get through. All
 * callers share one clock, because they share the thread.
 */
export async function yieldToEventLoop(signal?: AbortSignal): Promise<void> {
  if (performance.now() - lastYield >= BUSY_MS) {
    await setImmediate();
    lastYield = performance.now();
  }
  signal?.throwIfAborted();
}
