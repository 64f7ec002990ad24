import type { Redis } from "ioredis";
import { messageOf } from "../../domain/text/text.ts";
import { within } from "../deadline.ts";

const READY_WITHIN_MS = 2000;
/** It never exists. */
const PROBE_KEY = "planlock:readiness-probe";

/** By the code that starts an error reply. */
const REFUSALS = new Map([
  ["OOM", "Redis is full, so nothing can be stored. Raise its maxmemory, or keep plans and logs in S3."],
  ["READONLY", "Redis is a replica, so nothing can be stored. Point REDIS_URL at the primary."],
  ["MISCONF", "Redis cannot write to its disk, so nothing can be stored. Make room there."],
  ["NOREPLICAS", "Redis has too few replicas, so nothing can be stored. Bring them back."],
]);

/** Redis answers a ping while it refuses every write. It judges this command as a write, which then changes nothing. */
export function whyNotReady(redis: Redis): Promise<string | undefined> {
  return within(READY_WITHIN_MS, redis.set(PROBE_KEY, "", "XX")).then(
    () => undefined,
    (error: unknown) => REFUSALS.get(messageOf(error).split(" ", 1)[0] ?? "") ?? "Redis does not answer.",
  );
}
