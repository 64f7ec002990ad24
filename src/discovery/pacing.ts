import { setImmediate } from "node:timers/promises";

const BUSY_MS = 20;
let rested = 0;

/** For long computations, between their steps: the worker's heartbeats share this thread. */
export async function yieldToEventLoop(signal?: AbortSignal): Promise<void> {
  if (performance.now() - rested >= BUSY_MS) {
    await setImmediate();
    rested = performance.now();
  }
  signal?.throwIfAborted();
}
