import { mkdtemp, rm } from "node:fs/promises";
import { readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { pino } from "pino";
import { afterAll, beforeAll, beforeEach, onTestFinished } from "vitest";
import { Preparation } from "../../../src/server/prepare.ts";
import { openStore } from "../../../src/server/store/store.ts";
import { upgrade } from "../../../src/server/upgrade/upgrade.ts";
import { startPrivateRedis } from "../../../src/toolchain/private-redis.ts";
import { testDatabase } from "../../support/databases.mjs";

/**
 * What format 1 left in Redis and on GitHub: with stack `a` applied and the apply of `b` queued, and for the console,
 * during an apply. Users have such data, so the samples are never made again.
 */
export const [SAMPLE, CONSOLE_SAMPLE] = ["1", "console-1"].map((name) =>
  JSON.parse(readFileSync(`test/fixtures/formats/${name}.json`, "utf8")),
);
export const ID = SAMPLE.repositoryId;
export const PULL = { kind: "pull", repositoryId: ID, number: 1 } as const;
export const KEYS = [Buffer.alloc(32, 9), ...[SAMPLE, CONSOLE_SAMPLE].map(({ key }) => Buffer.from(key, "hex"))];

export async function load(redis, sample = SAMPLE) {
  const writes = redis.pipeline();
  for (const [key, bytes] of Object.entries<string>(sample.strings)) writes.set(key, Buffer.from(bytes, "base64"));
  for (const [key, fields] of Object.entries<object>(sample.hashes ?? {})) writes.hset(key, fields);
  for (const [key, items] of Object.entries<string[]>(sample.lists ?? {})) writes.rpush(key, ...items);
  for (const [key, flat] of Object.entries<string[]>(sample.sortedSets)) writes.zadd(key, ...flat.toReversed());
  for (const [key, entries] of Object.entries<any[]>(sample.streams))
    for (const [id, field, bytes] of entries)
      writes.xadd(key, id, ...(bytes === undefined ? field : [field, Buffer.from(bytes, "base64")]));
  await writes.exec();
}

/** Each key's serialized value. */
export async function snapshot(redis) {
  const keys = (await redis.keys("*")).toSorted();
  return Object.fromEntries(
    await Promise.all(keys.map(async (key) => [key, (await redis.dumpBuffer(key)).toString("base64")])),
  );
}

/** One Redis for the file, which is empty at the start of each test. */
export function useRedis() {
  const holder: any = {};
  beforeAll(async () => {
    holder.directory = await mkdtemp(join(tmpdir(), "planlock-import-"));
    holder.server = await startPrivateRedis({ directory: holder.directory });
    holder.redis = new Redis(holder.server.url).on("error", () => {});
    await holder.redis.config("SET", "appendfsync", "no");
  });
  beforeEach(async () => {
    await holder.redis.flushall();
  });
  afterAll(async () => {
    holder.redis.disconnect();
    await holder.server.stop();
    await rm(holder.directory, { recursive: true });
  });
  return holder;
}

/** An empty database, and what a server does with it before its first work. */
export async function newServer(redis, kind = "embedded") {
  const { database, remove } = await testDatabase(kind);
  const said: string[] = [];
  const log = pino({}, { write: (line) => said.push(JSON.parse(line).msg) });
  const services = { database, redis, log, settings: { keys: KEYS, leaseMs: 30_000 } };
  const stopping = new AbortController();
  onTestFinished(async () => {
    stopping.abort();
    await remove();
  });
  return {
    ...services,
    said,
    store: openStore(database, KEYS, 30_000),
    /** One try. */
    upgrade: (through = redis) => upgrade({ ...services, redis: through }, stopping.signal),
    /** Tries until it works, and then keeps watch. */
    prepare: () => new Preparation(services, stopping.signal),
  };
}
