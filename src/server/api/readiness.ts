import type { Redis } from "ioredis";
import { messageOf } from "../../domain/text/text.ts";
import { isReplica, ON_REPLICA } from "../../protocol/queue/connection.ts";
import { within } from "../deadline.ts";

const READY_WITHIN_MS = 2000;
/** It never exists. */
const PROBE_KEY = "planlock:readiness-probe";

/** By the code that starts an error reply. */
const REFUSALS = new Map([
  ["OOM", "Redis is full, so nothing can be stored. Raise its maxmemory, or keep plans and logs in S3."],
  ["READONLY", ON_REPLICA],
  ["MISCONF", "Redis cannot write to its disk, so nothing can be stored. Make room there."],
  ["NOREPLICAS", "Redis has too few replicas, so nothing can be stored. Bring them back."],
]);

/**
 * Redis answers a ping while it refuses every write. It judges this command as a write, which then changes nothing.
 * A replica can be set up to take writes, so its role is asked too.
 */
export function whyNotReady(redis: Redis): Promise<string | undefined> {
  return within(READY_WITHIN_MS, Promise.all([isReplica(redis), redis.set(PROBE_KEY, "", "XX")])).then(
    ([onReplica]) => (onReplica ? ON_REPLICA : undefined),
    (error: unknown) => REFUSALS.get(messageOf(error).split(" ", 1)[0] ?? "") ?? "Redis does not answer.",
  );
}
