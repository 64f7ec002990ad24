import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { z } from "zod";
import { parseJson } from "../../protocol/json.ts";
import { keyOf, movedKey, type OldKey } from "./redis-keys.ts";
import { inTheWay } from "./refusals.ts";

/**
 * The fence stops the servers of releases that kept their records in Redis. The keys that they cannot work without get
 * a value of another type, so that their commands fail with WRONGTYPE. They answer webhooks and workers with 503.
 */

const NOTICE = "The records have moved to a database. Upgrade this server.";
/** Each of their webhooks, reconciles, claims, results and operators' commands reads this first. */
const REPOSITORIES = keyOf("repositories");
const POLL_MS = 100;
/** A pause has to have an end. */
const PAUSE_MS = 10 * 365 * 24 * 60 * 60 * 1000;
const Installed = z.object({ installationId: z.int() });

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

/** By id, those that an earlier release has listed, whether or not the fence has moved the list. */
export async function listedRepositories(redis: Redis): Promise<[id: string, json: string][]> {
  for (const key of [REPOSITORIES, movedKey(REPOSITORIES)])
    if ((await redis.type(key)) === "hash") return Object.entries(await redis.hgetall(key));
  return [];
}

/** Before each request to GitHub, an old server looks whether GitHub has asked that account to pause. */
async function pauseRequests(redis: Redis, repositories: readonly [string, string][]): Promise<void> {
  const installations = repositories.flatMap(([, json]) => parseJson(Installed, json)?.installationId ?? []);
  if (installations.length === 0) return;
  for (const account of new Set(["app", ...installations]))
    await redis.set(keyOf("pause", account), NOTICE, "PX", PAUSE_MS);
}

/**
 * The order matters. A transaction that is under way reads its repository's `ledger` or `audit-head` before its first
 * write, and so fails whole. It writes to `due` among other keys, and would fail half done if that were blocked first.
 */
export async function raiseFence(redis: Redis): Promise<void> {
  // A sweep does much before it reads the repositories, unless this says that it has just run.
  await redis.set(keyOf("lock", "sweep"), NOTICE);
  await block(redis, "repositories");
  const repositories = await listedRepositories(redis);
  await pauseRequests(redis, repositories);
  for (const [id] of repositories) {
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
 * A reconcile may have a write on its way to GitHub as the fence goes up, so no new server begins until it has ended.
 * Its job has a lock for as long as its server lives.
 */
export async function oldReconcilesEnded(redis: Redis, signal: AbortSignal): Promise<void> {
  for (; ; await sleep(POLL_MS, undefined, { signal })) {
    const ids = await redis.lrange(keyOf("queue", "reconcile", "active"), 0, -1);
    const locks = ids.map((id) => keyOf("queue", "reconcile", id, "lock"));
    if (locks.length === 0 || (await redis.exists(locks)) === 0) return;
  }
}
