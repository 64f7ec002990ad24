import { Redis } from "ioredis";
import { expect, it, onTestFinished } from "vitest";
import {
  Artifacts,
  ArtifactUnreadable,
  BUNDLE_MARGIN_MS,
  LOG_TTL_MS,
} from "../../../src/protocol/artifacts/artifacts.ts";
import { CappedLog, capLog, MAX_LOG_BYTES } from "../../../src/protocol/artifacts/capped-log.ts";
import { startPrivateRedis } from "../../../src/toolchain/private-redis.ts";
import { scratch } from "../../worker/support/bench.ts";
import { read, store } from "./bundles.ts";

async function open() {
  const server = await startPrivateRedis({ directory: await scratch() });
  const redis = new Redis(server.url);
  onTestFinished(async () => {
    redis.disconnect();
    await server.stop();
  });
  return { redis, artifacts: new Artifacts(redis, [Buffer.alloc(32, 1)]) };
}

it("binds a bundle to its repository, state and plan, and lets it expire after the plan", async () => {
  const { redis, artifacts } = await open();
  const identity = { repositoryId: 1, state: "s", planId: "a" };
  const digest = await store(artifacts, identity, Buffer.from("plan"));
  expect(String(await read(artifacts, identity, digest))).toBe("plan");
  expect(await redis.pttl("planlock:bundle:a")).toBeGreaterThan(BUNDLE_MARGIN_MS);
  await redis.copy("planlock:bundle:a", "planlock:bundle:b");
  for (const other of [{ repositoryId: 2 }, { state: "t" }, { planId: "b" }]) {
    expect(await artifacts.readBundle({ ...identity, ...other }, digest)).toEqual({ kind: "unreadable" });
  }
  await artifacts.discardBundles([]);
  await artifacts.discardBundles(["a", "b"]);
  expect(await redis.dbsize()).toBe(0);
});

it("keeps the head and tail of a long log, compressed, for a limited time", async () => {
  const { redis, artifacts } = await open();
  await artifacts.storeLog("a", Buffer.from(`head${"x".repeat(3 * MAX_LOG_BYTES)}tail`));
  await artifacts.storeLog("a", Buffer.from("an earlier attempt"), { unlessPresent: true });
  const log = (await artifacts.readLog("a"))!;
  expect(log.length).toBeLessThanOrEqual(MAX_LOG_BYTES);
  expect(String(log).replace(/x+/g, "x")).toMatch(/^headx\n\[[\d,]+ bytes left out]\nxtail$/);
  expect(await redis.strlen("planlock:log:a")).toBeLessThan(50_000);
  expect(await redis.pttl("planlock:log:a")).toBeGreaterThan(LOG_TTL_MS / 2);
});

it("caps a log the same way when it arrives in pieces", () => {
  const pieces = Array.from({ length: 100 }, (_, index) => Buffer.alloc(99_999, index));
  const log = new CappedLog();
  for (const piece of pieces) log.append(piece);
  expect(log.contents().equals(capLog(Buffer.concat(pieces)))).toBe(true);
});

it("tells a missing artifact from one that it cannot open", async () => {
  const { redis, artifacts } = await open();
  await artifacts.storeErroredState("a", Buffer.from("state"));
  expect(String(await artifacts.readErroredState("a"))).toBe("state");
  expect(await artifacts.readLog("a")).toBeUndefined();
  await redis.copy("planlock:errored-state:a", "planlock:log:a");
  await expect(artifacts.readLog("a")).rejects.toBeInstanceOf(ArtifactUnreadable);
});

it("stops reading a bundle at the cap, and points to S3", async () => {
  const { artifacts } = await open();
  const mebibyte = Buffer.alloc(2 ** 20);
  async function* endless() {
    for (;;) yield mebibyte;
  }
  expect(await artifacts.sealBundle({ repositoryId: 1, state: "s", planId: "a" }, endless())).toMatchObject({
    problems: [{ summary: expect.stringContaining("128 MiB"), remedy: expect.stringContaining("S3") }],
  });
});
