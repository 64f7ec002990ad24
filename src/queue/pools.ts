import type { Redis } from "ioredis";

function presenceKey(pool: string): string {
  return `planlock:pool:${pool}`;
}

/** Says that the pool has a worker, for one lease. */
export async function announcePool(redis: Redis, pool: string, leaseMs: number): Promise<void> {
  await redis.set(presenceKey(pool), "1", "PX", leaseMs);
}

export async function poolsWithoutWorker(redis: Redis, pools: readonly string[]): Promise<string[]> {
  const present = pools.length === 0 ? [] : await redis.mget(pools.map(presenceKey));
  return pools.filter((_, index) => present[index] === null);
}
