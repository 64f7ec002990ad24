import { isIP } from "node:net";
import { Redis, type RedisOptions } from "ioredis";
import type { Logger } from "pino";

/** Workers that keep plans in Redis wait under another prefix, and so get no ticket. */
export const QUEUE_PREFIX = "planlock:tickets";

export const ON_REPLICA = "Redis is a replica, so nothing can be stored. Point REDIS_URL at the primary.";

const COMMAND_TIMEOUT_MS = 20_000;
/** Between tries, while the address still leads to a replica. A readiness probe waits longer than this. */
const REPLICA_RETRY_MS = 500;
/** A replica's reply to a write, which Redis 6.2 wraps in a script's own error, and to a client that was blocking. */
const DEMOTED = /^(ERR Error running script .*-)?READONLY |^UNBLOCKED .*instance state changed/;

type Options = Omit<RedisOptions, "replyMapping">;

/** Every connection starts here. Hosted Redis routes TLS by the server's name (SNI), which ioredis does not send. */
export function openRedis(url: string, options: Options): Redis {
  const { protocol, hostname } = new URL(url);
  const isName = isIP(hostname.replace(/^\[|\]$/g, "")) === 0;
  return new Redis(url, { ...(protocol === "rediss:" && { tls: isName ? { servername: hostname } : {} }), ...options });
}

/** `HELLO` needs no permission, unlike `ROLE` and `INFO`. A proxy that does not know it is taken for a primary. */
export async function isReplica(redis: Redis): Promise<boolean> {
  const fields = await redis.hello().catch((): unknown[] => []);
  return fields[fields.indexOf("role") + 1] === "replica";
}

/**
 * A failover leaves open connections on the old primary, which is now a replica. Only a new connection looks the name
 * up again. BullMQ's blocking connections are duplicates of these, and so do the same.
 */
function connect(url: string, log: Logger, options: Options): Redis {
  let refusedAt = -Infinity;
  const isOnReplica = (): boolean => performance.now() - refusedAt < 10 * REPLICA_RETRY_MS;
  const redis = openRedis(url, {
    ...options,
    retryStrategy: (attempt) => (isOnReplica() ? REPLICA_RETRY_MS : Math.min(attempt * 100, 1000)),
    // The refused command fails and is not sent again: it may rest on what was read from the replica.
    reconnectOnError(error) {
      if (!DEMOTED.test(error.message)) return false;
      if (!isOnReplica()) log.warn("Redis is a replica. Reconnecting until REDIS_URL leads to the primary.");
      refusedAt = performance.now();
      return true;
    },
  });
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
