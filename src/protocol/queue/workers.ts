import type { Redis } from "ioredis";
import { z } from "zod";

const INDEX_KEY = "planlock:workers";

/** Far within a lease, so that a pool looks empty for only a moment after Redis was wiped. */
export const ANNOUNCE_EVERY_MS = 1000;

/** Only a `serving` worker takes runs. `unanswered`: it has reached no server yet. `rejected`: its key is refused. */
const WorkerStatus = z.enum(["serving", "draining", "unanswered", "rejected"]);
export type WorkerStatus = z.infer<typeof WorkerStatus>;

const Stored = z.object({
  /** A worker that writes 1 keeps plans and logs in Redis. */
  v: z.literal([1, 2]),
  id: z.string(),
  /** Its host's name and its process id. */
  name: z.string(),
  pool: z.string(),
  standing: WorkerStatus,
  concurrency: z.int(),
  busy: z.int(),
  sandbox: z.string(),
  version: z.string(),
  /** The programs that it finds on its `PATH`, and those of the operator's `binaries` that exist. */
  binaries: z.array(z.string()),
  /** Of git, `tofu` and `terraform`, once it has asked them. */
  versions: z.record(z.string(), z.string()).optional(),
  /** How many results it keeps because the servers, or a proxy, refuse them. */
  refusedResults: z.int().optional(),
  startedAt: z.number(),
});

/**
 * What a worker says of itself. It is for people to read: no rule rests on it. `status` is stored as `standing`. An
 * `outdated` worker gets no new run, whatever it says.
 */
export type WorkerRecord = Omit<z.infer<typeof Stored>, "v" | "standing"> & { status: WorkerStatus | "outdated" };

function recordKey(id: string): string {
  return `planlock:worker:${id}`;
}

/** For one lease, by Redis's clock. */
export async function announceWorker(
  redis: Redis,
  { status, ...record }: WorkerRecord & { status: WorkerStatus },
  leaseMs: number,
): Promise<void> {
  const stored: z.infer<typeof Stored> = { v: 2, ...record, standing: status };
  await redis
    .multi()
    .set(recordKey(record.id), JSON.stringify(stored), "PX", leaseMs)
    .sadd(INDEX_KEY, record.id)
    .exec();
}

export async function withdrawWorker(redis: Redis, id: string): Promise<void> {
  await redis.multi().del(recordKey(id)).srem(INDEX_KEY, id).exec();
}

/** Each indexed worker's record, which is null once its lease has lapsed. */
async function readIndex(redis: Redis): Promise<{ id: string; json: string | null }[]> {
  const ids = await redis.smembers(INDEX_KEY);
  const records = ids.length === 0 ? [] : await redis.mget(ids.map(recordKey));
  return ids.map((id, index) => ({ id, json: records[index] ?? null }));
}

/** Takes the workers that died out of the index. One that was only slow puts itself back. */
export async function forgetDeadWorkers(redis: Redis): Promise<void> {
  const dead = (await readIndex(redis)).flatMap(({ id, json }) => (json === null ? id : []));
  if (dead.length > 0) await redis.srem(INDEX_KEY, dead);
}

/** Every worker heard from within its lease. */
export async function liveWorkers(redis: Redis): Promise<WorkerRecord[]> {
  return (await readIndex(redis))
    .flatMap(({ json }) => (json === null ? [] : (Stored.safeParse(JSON.parse(json)).data ?? [])))
    .map(({ v, standing, ...record }): WorkerRecord => ({ ...record, status: v === 1 ? "outdated" : standing }))
    .toSorted((a, b) => `${a.pool} ${a.name}`.localeCompare(`${b.pool} ${b.name}`));
}
