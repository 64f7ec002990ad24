import type { Redis } from "ioredis";

/** Long enough for the servers to come back from an outage and read it. */
const KEEP_MS = 24 * 3_600_000;

/** The Redis key under which a worker leaves the HTTP status that refused a run's result. */
export function refusalKey(runId: string): string {
  return `planlock:refused-result:${runId}`;
}

/**
 * Tells the servers through Redis, since a proxy that refuses the result may refuse every request. It is used only in a
 * message: no rule trusts it.
 */
export async function noteRefusedResult(redis: Redis, runId: string, status: number): Promise<void> {
  await redis.set(refusalKey(runId), status, "PX", KEEP_MS);
}
