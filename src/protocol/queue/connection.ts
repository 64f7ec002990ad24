import { Redis } from "ioredis";
import type { Logger } from "pino";

export const QUEUE_PREFIX = "planlock:queue";

const COMMAND_TIMEOUT_MS = 20_000;

function connect(
  url: string,
  log: Logger,
  options: { maxRetriesPerRequest: number | null; commandTimeout?: number },
): Redis {
  const redis = new Redis(url, { ...options, retryStrategy: (attempt) => Math.min(attempt * 100, 1000) });
  let down = false;
  redis.on("error", (error: Error) => {
    if (!down) log.warn({ reason: error.message }, "Redis is unreachable; check REDIS_URL. Trying until it answers.");
    down = true;
  });
  redis.on("ready", () => {
    if (down) log.info("Redis answers again.");
    down = false;
  });
  return redis;
}

/** For ordinary commands, which fail when Redis is away rather than wait for it. */
export function connectRedis(url: string, log: Logger): Redis {
  return connect(url, log, { maxRetriesPerRequest: 1, commandTimeout: COMMAND_TIMEOUT_MS });
}

/** For a BullMQ worker, which blocks on Redis and outlasts any outage. */
export function connectConsumer(url: string, log: Logger): Redis {
  return connect(url, log, { maxRetriesPerRequest: null });
}
