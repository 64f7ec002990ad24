import type { Redis } from "ioredis";
import { code, messageOf } from "../../domain/text/text.ts";
import { BLOBS } from "./blob-copies.ts";
import { storeIfDifferent, type Copy, type Reader } from "./copy.ts";
import { isFence } from "./fence.ts";
import type { ImportLease } from "./import-state.ts";
import { DROPPED, IMPORTED } from "./kinds.ts";
import { readRepoRecord } from "./record-copies.ts";
import { scanKeys, type OldKey } from "./redis-keys.ts";
import { wrongType } from "./refusals.ts";
import type { UpgradeServices } from "./services.ts";

/** Each of these goes through Redis once, and holds one page of keys and one batch of values at a time. */

const COPIES_PER_BATCH = 200;
const BYTES_PER_BATCH = 2 * 1024 * 1024;

const READERS = new Map([...IMPORTED, ...BLOBS]);

async function* keysToImport(redis: Redis, signal: AbortSignal): AsyncIterable<[OldKey, Reader]> {
  for await (const page of scanKeys(redis, (kind) => READERS.has(kind))) {
    signal.throwIfAborted();
    for (const key of page) {
      const reader = READERS.get(key.kind);
      if (reader === undefined || isFence(key)) continue;
      if (key.type !== reader.type) throw wrongType(key, reader.type);
      yield [key, reader];
    }
  }
}

/** Changes nothing, so a value that cannot be read is found while the old servers still work. Gives a count of keys. */
export async function checkValues(redis: Redis, signal: AbortSignal): Promise<number> {
  let keys = 0;
  for await (const [key, reader] of keysToImport(redis, signal)) {
    keys += 1;
    if (!reader.isOpaque) for await (const _ of reader.copies(key));
  }
  return keys;
}

/** When the oldest repository record was begun. Null if there is none. */
export async function oldestSince(redis: Redis): Promise<number | null> {
  let oldest = Infinity;
  for await (const page of scanKeys(redis, (kind) => kind === "ledger")) {
    for (const key of page.filter((each) => !isFence(each)))
      oldest = Math.min(oldest, (await readRepoRecord(key))?.since ?? Infinity);
  }
  return oldest === Infinity ? null : Math.floor(oldest);
}

async function naming<Result>(key: OldKey, work: Promise<Result>): Promise<Result> {
  return work.catch((cause: unknown) => {
    throw new Error(`The Redis key ${code(key.key)} could not be copied: ${messageOf(cause)}`, { cause });
  });
}

/**
 * Compares everything with the database, and stores what differs. Gives a key that differed. A pass that gives none
 * has verified the import, and one that is repeated after a kill stores only what is missing.
 */
export async function copyDifferences(
  { redis, database, settings: { keys } }: UpgradeServices,
  lease: ImportLease,
  signal: AbortSignal,
): Promise<string | undefined> {
  let differed: string | undefined;
  let [batch, bytes]: [{ key: OldKey; copy: Copy }[], number] = [[], 0];
  const flush = async (): Promise<void> => {
    signal.throwIfAborted();
    await lease.transaction(async (inside) => {
      for (const { key, copy } of batch)
        if (await naming(key, storeIfDifferent(copy, inside, keys))) differed = key.key;
    });
    [batch, bytes] = [[], 0];
  };
  for await (const [key, reader] of keysToImport(redis, signal)) {
    for await (const copy of reader.copies(key)) {
      bytes += copy.bytes;
      if (!copy.streams) batch.push({ key, copy });
      if (copy.streams || batch.length >= COPIES_PER_BATCH || bytes >= BYTES_PER_BATCH) await flush();
      if (copy.streams && (await naming(key, storeIfDifferent(copy, database, keys)))) differed = key.key;
    }
  }
  await flush();
  return differed;
}

/** Leaves the fence. It also leaves the blobs, which old workers may still be writing, to late-blobs.ts. */
export async function deleteImported(redis: Redis): Promise<void> {
  for await (const page of scanKeys(redis, (kind) => IMPORTED.has(kind) || DROPPED.has(kind))) {
    const keys = page.flatMap((key) => (isFence(key) ? [] : key.key));
    if (keys.length > 0) await redis.unlink(keys);
  }
}
