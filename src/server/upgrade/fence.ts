import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { keyOf, movedKey, type OldKey } from "./redis-keys.ts";
import { inTheWay } from "./refusals.ts";

/**
 * The fence stops the servers of releases that kept their records in Redis. The keys that they cannot work without get
 * a value of another type, so that their commands fail with WRONGTYPE. They answer webhooks and workers with 503.
 */

const NOTICE = "The records have moved to a database. Upgrade this server.";
/** Each of their webhooks, reconciles, claims, results and operators' commands reads this first. */
export const REPOSITORIES = keyOf("repositories");
const POLL_MS = 100;

/** The type that the fence gives a key, by its kind. */
const FENCE_TYPES = new Map([
  ["repositories", "string"],
  ["ledger", "string"],
  ["audit-head", "hash"],
  ["due", "string"],
]);

export function isFence({ kind, type }: Pick<OldKey, "kind" | "type">): boolean {
  return FENCE_TYPES.get(kind) === type;
}

/** The value is moved and its place taken in one step, and no value is ever replaced. */
async function block(redis: Redis, kind: string, ...name: string[]): Promise<void> {
  const key = keyOf(kind, ...name);
  // A second try is for a key that an old server made after it was found absent.
  for (let tries = 0; ; tries++) {
    const type = await redis.type(key);
    if (isFence({ kind, type })) return;
    if (tries === 2) throw inTheWay(key, movedKey(key));
    const steps = type === "none" ? redis.multi() : redis.multi().renamenx(key, movedKey(key));
    const isHash = FENCE_TYPES.get(kind) === "hash";
    await (isHash ? steps.hsetnx(key, "notice", NOTICE) : steps.set(key, NOTICE, "NX")).exec();
  }
}

/** Those that an earlier release has listed, whether or not the fence has moved the list. */
export async function listedRepositories(redis: Redis): Promise<string[]> {
  for (const key of [REPOSITORIES, movedKey(REPOSITORIES)])
    if ((await redis.type(key)) === "hash") return redis.hkeys(key);
  return [];
}

/**
 * The order matters. A transaction that is under way reads its repository's `ledger` or `audit-head` before its first
 * write, and so fails whole. It writes to `due` among other keys, and would fail half done if that were blocked first.
 */
export async function raiseFence(redis: Redis): Promise<void> {
  // A sweep asks GitHub for redeliveries before it reads anything else, unless this says that it has just run.
  await redis.set(keyOf("lock", "sweep"), NOTICE);
  await block(redis, "repositories");
  for (const id of await listedRepositories(redis)) {
    await block(redis, "ledger", id);
    await block(redis, "audit-head", id);
  }
  await block(redis, "due");
}

export const FENCE_KEYS = [REPOSITORIES, keyOf("due"), keyOf("lock", "sweep")];

/** Of what `MGET` gives for `FENCE_KEYS`. */
export function fenceStands(values: readonly (string | null)[]): boolean {
  return values.every((value) => value === NOTICE);
}

/**
 * A reconcile that saved its decision before the fence went up may still write it to GitHub, so no new server begins
 * until it has ended. Its job has a lock for as long as its server lives.
 */
export async function oldReconcilesEnded(redis: Redis, signal: AbortSignal): Promise<void> {
  for (; ; await sleep(POLL_MS, undefined, { signal })) {
    const ids = await redis.lrange(keyOf("queue", "reconcile", "active"), 0, -1);
    const locks = ids.map((id) => keyOf("queue", "reconcile", id, "lock"));
    if (locks.length === 0 || (await redis.exists(locks)) === 0) return;
  }
}
