import type { Redis } from "ioredis";

/** Longer than any outage of the servers that a run outlasts unnoticed. */
const KEEP_MS = 24 * 3_600_000;

/** The Redis key under which a worker leaves the HTTP status that refused a run's result. */
export function refusalKey(runId: string): string {
  return `planlock:refused-result:${runId}`;
}

/** Through Redis, since whatever refuses the result may refuse every request. It only words a message: no rule trusts it. */
export async function noteRefusedResult(redis: Redis, runId: string, status: number): Promise<void> {
  await redis.set(refusalKey(runId), status, "PX", KEEP_MS);
}
