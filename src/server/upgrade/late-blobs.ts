import { Run } from "../../domain/runs/run.ts";
import { DatabaseBlobs } from "../blobs/database-blobs.ts";
import type { Database } from "../database/database.ts";
import { parseStored } from "../store/stored.ts";
import { blobKeysOf, blobNameOf, BLOBS } from "./blob-copies.ts";
import { storeIfDifferent } from "./copy.ts";
import { keyOf, lookUp, scanKeys, type OldKey } from "./redis-keys.ts";
import type { UpgradeServices } from "./services.ts";

/**
 * A worker of an earlier release finishes the runs that it has, and puts their bundles, logs and unsaved states in
 * Redis. Each is deleted there once it has been read back from the database. So is each one that the import copied.
 * Every worker can write to Redis, so a blob from there replaces a stored one only when such a worker reports its run.
 */

/** Two readings of one expiry differ by less. */
const SAME_EXPIRY_MS = 5000;

/** All blobs of a kind are kept equally long, so the one that expires later was written later. */
async function isSuperseded({ sql }: Database, key: OldKey): Promise<boolean> {
  if (key.expiresAt === null) return false;
  const { kind, id } = blobNameOf(key);
  const named = sql.selectFrom("blobs").select("id").where("kind", "=", kind).where("id", "=", id);
  return (await named.where("expires_at", ">", key.expiresAt + SAME_EXPIRY_MS).executeTakeFirst()) !== undefined;
}

/** Whether Redis's copy is no longer needed by the database. */
async function isSafe({ database, settings }: UpgradeServices, key: OldKey, mayReplace: boolean): Promise<boolean> {
  if (await isSuperseded(database, key)) return true;
  if (!mayReplace && (await new DatabaseBlobs(database).get(blobNameOf(key))) !== undefined) {
    for await (const copy of BLOBS.get(key.kind)?.copies(key) ?? []) if (!(await copy.isStored(database))) return false;
    return true;
  }
  for (let readings = 0; readings < 2; readings++) {
    let differed = false;
    for await (const copy of BLOBS.get(key.kind)?.copies(key) ?? [])
      differed = await storeIfDifferent(copy, database, settings.keys);
    if (!differed) return true;
  }
  return false;
}

/** An old worker that has claimed an apply looks for its bundle in Redis, and would void the plan without it. */
async function bundlesInUse({ sql }: Database): Promise<Set<string>> {
  const runs = sql.selectFrom("record_parts").select("json").where("field", "=", "runs");
  const rows = await runs.where("json", "like", '%"phase":"claimed"%').execute();
  const tasks = rows.map(({ json }) => parseStored(Run, json, "A run").task);
  return new Set(tasks.flatMap((task) => (task.kind === "apply" ? keyOf("bundle", task.planId) : [])));
}

/** One key's trouble spares the others. The first is thrown afterwards. */
async function move(
  services: UpgradeServices,
  keys: readonly OldKey[],
  mayReplace: boolean,
  signal?: AbortSignal,
): Promise<void> {
  const inUse = keys.some(({ kind }) => kind === "bundle") ? await bundlesInUse(services.database) : undefined;
  const faults: unknown[] = [];
  for (const key of keys) {
    signal?.throwIfAborted();
    try {
      if (!inUse?.has(key.key) && (await isSafe(services, key, mayReplace))) await services.redis.unlink(key.key);
    } catch (error) {
      faults.push(error);
    }
  }
  if (faults.length > 0) throw faults[0];
}

/** Goes through Redis once. Gives the number of pages that this took. */
export async function takeLateBlobs(services: UpgradeServices, signal: AbortSignal): Promise<number> {
  let pages = 0;
  for await (const keys of scanKeys(services.redis, (kind) => BLOBS.has(kind))) {
    await move(services, keys, false, signal);
    pages += 1;
  }
  return pages;
}

/**
 * Before an old worker's result is accepted, so that what it points to is there. A Redis that is away does not hold
 * the result up: `takeLateBlobs` follows.
 */
export async function takeBlobsOfRun(services: UpgradeServices, runId: string): Promise<void> {
  const keys = blobKeysOf(runId).map((name) => keyOf(name));
  await lookUp(services.redis, keys)
    .then((found) => move(services, found, true))
    .catch(() => {});
}
