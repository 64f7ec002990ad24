import type { Redis } from "ioredis";
import { z } from "zod";
import { announcedSlots } from "./pools.ts";

const INDEX_KEY = "planlock:workers";

/** What a worker says of itself. It is for people to read: no rule rests on it. */
export const WorkerRecord = z.object({
  v: z.literal(1),
  id: z.string(),
  /** Its host's name and its process id. */
  name: z.string(),
  pool: z.string(),
  /** Only a `serving` worker takes runs. `unanswered`: it has reached no server yet. `rejected`: its key is refused. */
  standing: z.enum(["serving", "draining", "unanswered", "rejected"]),
  concurrency: z.int(),
  busy: z.int(),
  sandbox: z.string(),
  version: z.string(),
  /** The programs that it finds on its `PATH`, and those of the operator's `binaries` that exist. */
  binaries: z.array(z.string()),
  /** Of git, `tofu` and `terraform`, once it has asked them. */
  versions: z.record(z.string(), z.string()).optional(),
  /** Where it keeps plans and logs. */
  storage: z.string().optional(),
  /** How many results it keeps because the servers, or a proxy, refuse them. */
  refusedResults: z.int().optional(),
  startedAt: z.number(),
});
export type WorkerRecord = z.infer<typeof WorkerRecord>;

/** A worker of a release that writes no record, or one that this release cannot read, is known by its slots alone. */
export type LiveWorker = Pick<WorkerRecord, "id" | "pool" | "standing" | "concurrency"> &
  Partial<Omit<WorkerRecord, "v">>;

function recordKey(id: string): string {
  return `planlock:worker:${id}`;
}

/** For one lease, by Redis's clock. */
export async function announceWorker(redis: Redis, record: WorkerRecord, leaseMs: number): Promise<void> {
  await redis
    .multi()
    .set(recordKey(record.id), JSON.stringify(record), "PX", leaseMs)
    .sadd(INDEX_KEY, record.id)
    .exec();
}

export async function withdrawWorker(redis: Redis, id: string): Promise<void> {
  await redis.multi().del(recordKey(id)).srem(INDEX_KEY, id).exec();
}

/** Takes the workers that died out of the index. One that was only slow puts itself back. */
export async function forgetDeadWorkers(redis: Redis): Promise<void> {
  const ids = await redis.smembers(INDEX_KEY);
  const records = ids.length === 0 ? [] : await redis.mget(ids.map(recordKey));
  const dead = ids.filter((_, index) => records[index] === null);
  if (dead.length > 0) await redis.srem(INDEX_KEY, dead);
}

/** Every worker heard from within its lease. Those without a record are looked for in `pools` only. */
export async function liveWorkers(redis: Redis, pools: readonly string[]): Promise<LiveWorker[]> {
  const ids = await redis.smembers(INDEX_KEY);
  const stored = ids.length === 0 ? [] : await redis.mget(ids.map(recordKey));
  const records = stored.flatMap((json) =>
    json === null ? [] : (WorkerRecord.safeParse(JSON.parse(json)).data ?? []),
  );
  const workers = new Map<string, LiveWorker>(records.map((record) => [record.id, record]));
  for (const pool of new Set([...pools, ...records.map((record) => record.pool)])) {
    for (const { id, slots } of await announcedSlots(redis, pool)) {
      if (!workers.has(id)) workers.set(id, { id, pool, standing: "serving", concurrency: slots });
    }
  }
  const order = ({ pool, name, id }: LiveWorker): string => `${pool} ${name ?? id}`;
  return [...workers.values()].toSorted((one, other) => order(one).localeCompare(order(other)));
}
