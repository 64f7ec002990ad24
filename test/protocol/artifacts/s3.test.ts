import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer, request, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { execa } from "execa";
import { Redis } from "ioredis";
import { afterAll, beforeAll, beforeEach, expect, it, onTestFinished } from "vitest";
import type { Keyring } from "../../../src/config/environment/keyring.ts";
import { DEFAULT_RETENTION } from "../../../src/config/operator/retention.ts";
import { Artifacts, ArtifactUnreadable } from "../../../src/protocol/artifacts/artifacts.ts";
import { BUNDLE_MARGIN_MS } from "../../../src/protocol/artifacts/bundles.ts";
import { PART_BYTES, S3Blobs } from "../../../src/protocol/artifacts/s3-blobs.ts";
import { DatabaseBlobs } from "../../../src/server/blobs/database-blobs.ts";
import { type PrivateRedis, startPrivateRedis } from "../../../src/toolchain/private-redis.ts";
import { testDatabase } from "../../support/databases.mjs";
import { startSeaweed } from "../../support/seaweed.mjs";
import { digestOf, HOUR_MS, read, writerFor } from "./bundles.ts";

const [OLD, NEW] = [Buffer.alloc(32, 1), Buffer.alloc(32, 2)];
const PLAN = Buffer.from("CANARY plan");
const identity = { repositoryId: 1, state: "s", planId: "a" };
const LOG_TTL_MS = DEFAULT_RETENTION.logsMs;

const { database, remove } = await testDatabase("embedded");
const inDatabase = new DatabaseBlobs(database);
const loseNotes = () => database.sql.deleteFrom("blobs").execute();

let directory: string;
let seaweed: Awaited<ReturnType<typeof startSeaweed>>;
let redisServer: PrivateRedis;
let redis: Redis;
let prefix: string;

beforeAll(async () => {
  directory = await mkdtemp(join(tmpdir(), "s3-test-"));
  redisServer = await startPrivateRedis({ directory: join(directory, "redis") });
  redis = new Redis(redisServer.url);
  seaweed = await startSeaweed(join(directory, "seaweed"));
});

afterAll(async () => {
  redis?.disconnect();
  await Promise.all([redisServer?.stop(), seaweed?.stop(), remove()]);
  await rm(directory, { recursive: true, force: true });
});

beforeEach(async () => {
  prefix = `team/${randomBytes(4).toString("hex")}`;
  await loseNotes();
});

function open({ keys = [OLD] as Keyring, storage = {}, environment = {} } = {}): Artifacts {
  const bucket = { kind: "s3" as const, bucket: seaweed.bucket, prefix, ...storage };
  const artifacts = new Artifacts(inDatabase, redis, keys, bucket, { ...seaweed.environment, ...environment });
  onTestFinished(() => artifacts.storage.close());
  return artifacts;
}

const write = (artifacts: Artifacts) => writerFor(artifacts, [OLD]);
const store = (artifacts: Artifacts, ...bundle) => write(artifacts).bundle(...bundle);

const object = (path: string) => ({ Bucket: seaweed.bucket, Key: `${prefix}/${path}` });

async function objects(): Promise<string[]> {
  const { Contents = [] } = await seaweed.client.listObjectsV2({ Bucket: seaweed.bucket, Prefix: `${prefix}/` });
  return Contents.map(({ Key }) => Key.slice(prefix.length + 1).replace(/\d{15}/, "TIME")).sort();
}

async function listen(listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { AWS_ENDPOINT_URL_S3: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

it("stores a bundle in parts, sealed, and tells an altered one from a deleted one", async () => {
  const artifacts = open();
  expect(await artifacts.storage.check()).toBeUndefined();
  const plain = Buffer.concat([PLAN, randomBytes(2 * PART_BYTES)]);
  const digest = await store(artifacts, identity, plain);
  expect(plain.equals((await read(artifacts, identity, digest)) as Buffer)).toBe(true);
  expect(await inDatabase.get({ kind: "bundle", id: "a" })).toMatchObject({ kind: "noted" });

  const { ETag, Body } = await seaweed.client.getObject(object("bundle/a"));
  const sealed = await buffer(Body);
  expect(ETag).toMatch(/-3"$/);
  expect(sealed.includes("CANARY")).toBe(false);
  expect(await read(artifacts, { ...identity, state: "t" }, digest)).toBe("unreadable");

  sealed[PART_BYTES] ^= 1;
  await seaweed.client.putObject({ ...object("bundle/a"), Body: sealed });
  expect(await read(artifacts, identity, digest)).toBe("altered");
  await seaweed.client.deleteObject(object("bundle/a"));
  expect(await read(artifacts, identity, digest)).toBe("missing");
});

it("keeps a finished attempt's log from an earlier attempt", async () => {
  const artifacts = open();
  await write(artifacts).log("a", Buffer.from("first"), { unlessPresent: true });
  expect(String(await artifacts.readLog("a"))).toBe("first");
  await write(artifacts).log("a", Buffer.from("finished"));
  await write(artifacts).log("a", Buffer.from("late"), { unlessPresent: true });
  expect(String(await artifacts.readLog("a"))).toBe("finished");
  expect(await artifacts.readLog("../log/a")).toBeUndefined();
});

it("signs an upload that writes those bytes to that object and nothing else, and that expires as any bundle", async () => {
  const artifacts = open();
  const fixed = { bytes: PLAN.length, digest: digestOf(PLAN) };
  const { url, headers } = await artifacts.store.signUpload({ kind: "bundle", id: "a" }, fixed, { ttlMs: HOUR_MS });
  expect(JSON.stringify([url, headers])).not.toContain(seaweed.environment.AWS_SECRET_ACCESS_KEY);
  async function status(address: string, method: string, body: Buffer): Promise<number> {
    const [response] = await once(request(address, { method, headers, agent: false }).end(body), "response");
    return response.resume().statusCode;
  }
  const misuses = [
    await status(url.replace("bundle/a", "bundle/b"), "PUT", PLAN),
    await status(url, "GET", PLAN),
    await status(url, "DELETE", PLAN),
  ];
  expect([misuses, await objects()]).toEqual([[403, 403, 403], ["expiry/TIME.bundle.a"]]);
  expect(await status(url, "PUT", PLAN)).toBe(200);
  expect(await buffer((await artifacts.store.get({ kind: "bundle", id: "a" })).content)).toEqual(PLAN);
  await artifacts.prune(Date.now() + 2 * HOUR_MS);
  expect(await objects()).toEqual([]);
});

it("prunes bundles and logs when they expire, without the database, and never an errored state", async () => {
  const artifacts = open();
  await store(artifacts, identity, PLAN);
  await store(artifacts, { ...identity, planId: "renewed" }, PLAN);
  await store(artifacts, { ...identity, planId: "renewed" }, PLAN, 5 * HOUR_MS);
  await store(artifacts, { ...identity, planId: "spent" }, PLAN);
  await artifacts.discardBundles(["spent"]);
  await write(artifacts).files("a", { log: PLAN, erroredState: PLAN });
  await loseNotes();

  await artifacts.prune(Date.now() + BUNDLE_MARGIN_MS);
  const stored = (await objects()).filter((path) => !path.startsWith("expiry/"));
  expect(stored).toEqual(["bundle/a", "bundle/renewed", "errored-state/a", "log/a"]);
  await artifacts.prune(Date.now() + BUNDLE_MARGIN_MS + 2 * HOUR_MS);
  expect(await objects()).toEqual([
    "bundle/renewed",
    "errored-state/a",
    "expiry/TIME.bundle.renewed",
    "expiry/TIME.log.a",
    "log/a",
  ]);
  await artifacts.keepLog("a", 3 * LOG_TTL_MS);
  await artifacts.prune(Date.now() + 2 * LOG_TTL_MS);
  expect(await objects()).toEqual(["errored-state/a", "evidence-log/a", "expiry/TIME.evidence-log.a"]);
  expect(await artifacts.readLog("a")).toEqual(PLAN);
  await artifacts.prune(Date.now() + 1000 * LOG_TTL_MS);
  expect(await objects()).toEqual(["errored-state/a"]);
  expect(await artifacts.readErroredState("a")).toEqual(PLAN);
});

it("prunes more in one sweep than one listing holds", async () => {
  const mark = (index: number) => object(`expiry/${String(index).padStart(15, "0")}.log.${index}`);
  await Promise.all(Array.from({ length: 205 }, (_, index) => seaweed.client.putObject({ ...mark(index), Body: "1" })));
  await write(open()).log("a", PLAN);
  await open().prune(Date.now());
  expect(await objects()).toEqual(["expiry/TIME.log.a", "log/a"]);
});

it("opens what an old key sealed for as long as that key is in the ring", async () => {
  const digest = await store(open(), identity, PLAN);
  await write(open()).log("a", PLAN);
  expect(await read(open({ keys: [NEW, OLD] }), identity, digest)).toEqual(PLAN);
  expect(await open({ keys: [NEW, OLD] }).readLog("a")).toEqual(PLAN);
  expect(await read(open({ keys: [NEW] }), identity, digest)).toBe("unreadable");
  await expect(open({ keys: [NEW] }).readLog("a")).rejects.toBeInstanceOf(ArtifactUnreadable);
});

it("still finds, and discards, what the database held before the switch", async () => {
  const before = new Artifacts(inDatabase, redis, [OLD]);
  const digest = await store(before, identity, PLAN);
  await write(before).files("a", { log: PLAN, erroredState: PLAN });
  const after = open();
  await write(after).log("a", Buffer.from("late"), { unlessPresent: true });
  const found = [read(after, identity, digest), after.readLog("a"), after.readErroredState("a")];
  expect(await Promise.all(found)).toEqual([PLAN, PLAN, PLAN]);
  await write(after).log("a", Buffer.from("newer"));
  expect(String(await after.readLog("a"))).toBe("newer");
  await after.discardBundles(["a"]);
  expect(await read(after, identity, digest)).toBe("missing");
});

it("names both stores when two processes disagree", async () => {
  const worker = open();
  const digest = await store(worker, identity, PLAN);
  await write(worker).log("a", PLAN);
  await expect(new Artifacts(inDatabase, redis, [OLD]).readLog("a")).rejects.toThrow(
    `${worker.storage.location}, and is not in the database`,
  );
  await expect(read(open({ storage: { prefix: "other" } }), identity, digest)).rejects.toMatchObject({
    code: "StoredElsewhere",
    message: expect.stringContaining("is not in s3://planlock/other at 127.0.0.1:"),
  });
});

it.each([
  { storage: { bucket: "absent" }, remedy: "Create the bucket" },
  { environment: { AWS_SECRET_ACCESS_KEY: "wrong" }, remedy: "AWS_SECRET_ACCESS_KEY" },
  { environment: { AWS_ACCESS_KEY_ID: "unknown" }, remedy: "AWS_ACCESS_KEY_ID" },
  { environment: { AWS_ENDPOINT_URL_S3: "no address" }, remedy: "AWS_ENDPOINT_URL_S3" },
])("never takes a bucket that it cannot use for an empty one: $remedy", async ({ remedy, ...settings }) => {
  const artifacts = open(settings);
  expect(await artifacts.storage.check()).toContain(remedy);
  await expect(artifacts.readBundle(identity, "")).rejects.toThrow(remedy);
  await expect(artifacts.readLog("a")).rejects.toThrow(remedy);
});

it("fails during an outage, but for discarding, and works after it", async () => {
  let down = false;
  const environment = await listen((incoming, response) => {
    if (down) return void response.destroy();
    const { method, headers, url } = incoming;
    const passed = request(seaweed.environment.AWS_ENDPOINT_URL_S3 + url, { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    );
    incoming.pipe(passed.on("error", () => response.destroy()));
  });
  const artifacts = open({ environment });
  const digest = await store(artifacts, identity, PLAN);
  down = true;
  await expect(artifacts.readBundle(identity, digest)).rejects.toMatchObject({ code: "ECONNRESET" });
  await expect(write(artifacts).log("a", PLAN)).rejects.toThrow("Check that the store is up");
  await artifacts.discardBundles(["b"]);
  down = false;
  expect(await read(artifacts, identity, digest)).toEqual(PLAN);
});

it("gives up on a store that goes silent, before or during an answer", async () => {
  const endpoint = await listen(({ url }, response) => {
    if (url?.includes("stalls")) response.writeHead(200, { "content-length": 100 }).write("half");
  });
  const blobs = new S3Blobs({ bucket: "planlock", prefix }, { ...seaweed.environment, ...endpoint }, 300);
  onTestFinished(() => blobs.close());
  await expect(blobs.get({ kind: "log", id: "silent" })).rejects.toMatchObject({ code: "TimeoutError" });
  const download = blobs.get({ kind: "log", id: "stalls" }).then((found) => buffer(found!.content));
  await expect(download).rejects.toMatchObject({ name: "StorageFault" });
});

it("loads the SDK only for a bucket, and prints nothing", async () => {
  const script = `
    import { createRequire } from "node:module";
    import { Artifacts } from "./dist/src/protocol/artifacts/artifacts.js";
    const loaded = () => Object.keys(createRequire(import.meta.url).cache).some((path) => path.includes("@aws-sdk"));
    for (const storage of [{ kind: "database" }, { kind: "s3", bucket: "planlock", prefix: "" }]) {
      const artifacts = new Artifacts(undefined, undefined, [], storage, process.env);
      console.log(await artifacts.storage.check(), loaded());
      await artifacts.storage.close();
    }`;
  const options = { env: seaweed.environment, extendEnv: false, all: true } as const;
  const { all } = await execa(process.execPath, ["--input-type=module", "--eval", script], options);
  expect(all).toBe("undefined false\nundefined true");
});
