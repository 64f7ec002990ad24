import { setTimeout } from "node:timers/promises";

/** A longer delay overflows Node's timers, which then fire at once. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

/** Ends early, without an error, when the signal aborts. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await setTimeout(ms, undefined, { signal }).catch(() => {});
}

/** Gives `work` a bounded time to settle, and goes on either way. */
export async function waitAtMost(ms: number, work: Promise<unknown>): Promise<void> {
  const finished = new AbortController();
  await Promise.race([work.catch(() => {}), pause(ms, finished.signal)]);
  finished.abort();
}
