import { setTimeout } from "node:timers/promises";
import pTimeout from "p-timeout";

/** A longer delay overflows Node's timers, which then fire at once. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

/** Ends early, without an error, when the signal aborts. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await setTimeout(ms, undefined, { signal }).catch(() => {});
}

/** Waits for `work` to succeed or fail, but no longer than `ms`. Never rejects. */
export async function waitAtMost(ms: number, work: Promise<unknown>): Promise<void> {
  await pTimeout(work, { milliseconds: ms }).catch(() => {});
}
