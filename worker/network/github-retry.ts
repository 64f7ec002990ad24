import { pause } from "../waiting.ts";

/** How long a run waits for GitHub before it gives its place up, and the server queues it again. */
export const PATIENCE_MS = 10_000;
const MAX_DELAY_MS = 2000;

export interface Patience {
  ms: number;
  signal: AbortSignal;
}

/** A token that GitHub has not replicated yet gets a 401, and then a 403 or a 404 until its scope follows. */
export function mayPass(status: number, { hasToken }: { hasToken: boolean }): boolean {
  return status >= 500 || status === 408 || status === 429 || (hasToken && [401, 403, 404].includes(status));
}

/** Repeats `attempt` while it throws what `isPassing`. Throws the last such fault, or the signal's reason. */
export async function waitOut<T>(
  attempt: () => Promise<T>,
  isPassing: (fault: unknown) => boolean,
  { ms, signal }: Patience,
): Promise<T> {
  const deadline = Date.now() + ms;
  for (let delayMs = 200; ; delayMs = Math.min(delayMs * 2, MAX_DELAY_MS)) {
    try {
      return await attempt();
    } catch (fault) {
      if (!isPassing(fault) || Date.now() >= deadline) throw fault;
    }
    await pause(delayMs, signal);
    signal.throwIfAborted();
  }
}
