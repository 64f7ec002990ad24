import type { Redis } from "ioredis";

/**
 * The queue for the discoveries of merges. Each worker of the default pool takes one at a time from it, beside its
 * slots, which plans can fill for minutes. No pool can have this name.
 */
export const MERGES_LANE = "_merges";

export function runsQueueName(pool: string): string {
  return `runs-${pool}`;
}

function presenceKey(pool: string): string {
  return `planlock:served:${pool}`;
}

/** Says that the pool has a worker, for one lease. */
export async function announcePool(redis: Redis, pool: string, leaseMs: number): Promise<void> {
  await redis.set(presenceKey(pool), "1", "PX", leaseMs);
}

export async function poolsWithoutWorker(redis: Redis, pools: readonly string[]): Promise<string[]> {
  const present = pools.length === 0 ? [] : await redis.mget(pools.map(presenceKey));
  return pools.filter((_, index) => present[index] === null);
}

export function slotsKey(pool: string): string {
  return `planlock:capacity:${pool}`;
}

/** Says how many runs a worker takes at a time, for one lease. */
export async function announceSlots(
  redis: Redis,
  pool: string,
  worker: { id: string; slots: number },
  leaseMs: number,
): Promise<void> {
  const [key, now] = [slotsKey(pool), Date.now()];
  await redis
    .multi()
    .zremrangebyscore(key, "-inf", now)
    .zadd(key, now + leaseMs, `${worker.id} ${worker.slots}`)
    .pexpire(key, leaseMs)
    .exec();
}

export async function withdrawSlots(redis: Redis, pool: string, worker: { id: string; slots: number }): Promise<void> {
  await redis.zrem(slotsKey(pool), `${worker.id} ${worker.slots}`);
}
