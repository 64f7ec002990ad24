import pRetry from "p-retry";

/** How long a run waits for GitHub before it gives its slot up, and the server queues it again. */
export const GITHUB_RETRY_MS = 10_000;

export interface RetryLimit {
  ms: number;
  signal: AbortSignal;
}

/** A token that GitHub has not replicated yet gets a 401, and then a 403 or a 404 until its scope follows. */
export function isTransient(status: number, { hasToken }: { hasToken: boolean }): boolean {
  return status >= 500 || status === 408 || status === 429 || (hasToken && [401, 403, 404].includes(status));
}

/** Repeats `attempt` while it throws what `shouldRetry` accepts. Throws the last fault, or the signal's reason. */
export function retryGitHub<T>(
  attempt: () => Promise<T>,
  shouldRetry: (fault: unknown) => boolean,
  { ms, signal }: RetryLimit,
): Promise<T> {
  const delays = { retries: Infinity, minTimeout: 200, maxTimeout: 2000, maxRetryTime: ms };
  return pRetry(attempt, { ...delays, signal, shouldRetry: ({ error }) => shouldRetry(error) });
}
