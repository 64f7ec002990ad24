import { expect, it } from "vitest";
import { DEFAULT_RETENTION } from "../../../src/config/operator/retention.ts";
import { ArtifactUnreadable } from "../../../src/protocol/artifacts/artifacts.ts";
import { CappedLog, capLog, MAX_LOG_BYTES } from "../../../src/protocol/artifacts/capped-log.ts";
import { BUNDLE_MARGIN_MS } from "../../../src/protocol/artifacts/bundles.ts";
import { RunArtifacts } from "../../../src/protocol/artifacts/run-artifacts.ts";
import { grantKeys } from "../../../src/protocol/artifacts/run-keys.ts";
import { startBench } from "../../worker/support/bench.ts";
import { HOUR_MS, read, writerFor } from "./bundles.ts";

const { logsMs } = DEFAULT_RETENTION;

async function open() {
  const bench = await startBench();
  return { ...bench, write: writerFor(bench.artifacts, bench.keys) };
}

it("binds a bundle to its repository, state and plan, and lets it expire after the plan", async () => {
  const { artifacts, blobs, stored, write } = await open();
  const identity = { repositoryId: 1, state: "s", planId: "a" };
  const digest = await write.bundle(identity, Buffer.from("plan"));
  expect(String(await read(artifacts, identity, digest))).toBe("plan");
  const [{ expires_at, data }] = await stored("bundle");
  expect(expires_at - Date.now()).toBeGreaterThan(BUNDLE_MARGIN_MS);
  await blobs.put({ kind: "bundle", id: "b" }, Buffer.from(data), { ttlMs: HOUR_MS });
  for (const other of [{ repositoryId: 2 }, { state: "t" }, { planId: "b" }]) {
    expect(await artifacts.readBundle({ ...identity, ...other }, digest)).toEqual({ kind: "unreadable" });
  }
  await artifacts.discardBundles([]);
  await artifacts.discardBundles(["a", "b"]);
  expect(await stored("bundle")).toEqual([]);
});

it("keeps the head and tail of a long log, compressed, for a limited time", async () => {
  const { artifacts, stored, write } = await open();
  await write.log("a", Buffer.from(`head${"x".repeat(3 * MAX_LOG_BYTES)}tail`));
  await write.log("a", Buffer.from("an earlier attempt"), { unlessPresent: true });
  const log = (await artifacts.readLog("a"))!;
  expect(log.length).toBeLessThanOrEqual(MAX_LOG_BYTES);
  expect(String(log).replace(/x+/g, "x")).toMatch(/^headx\n\[[\d,]+ bytes left out]\nxtail$/);
  expect((await stored("log"))[0].bytes).toBeLessThan(50_000);
  await artifacts.prune(Date.now() + logsMs - HOUR_MS);
  expect(await stored("log")).toHaveLength(1);
  await artifacts.prune(Date.now() + logsMs);
  expect(await stored("log")).toEqual([]);
});

it("keeps a log as evidence without a copy, also when it is delivered again", async () => {
  const { artifacts, stored, redis, write } = await open();
  expect(await artifacts.keepLog("a", 3 * logsMs)).toBe(false);
  await write.log("a", Buffer.from("first"));
  expect([await artifacts.keepLog("a", 3 * logsMs), await artifacts.keepLog("a", HOUR_MS)]).toEqual([true, true]);
  await write.log("a", Buffer.from("again"));
  await artifacts.prune(Date.now() + 2 * logsMs);
  expect(String(await artifacts.readLog("a"))).toBe("again");
  expect([await stored("evidence-log"), await redis.dbsize()]).toEqual([[], 0]);
  await artifacts.prune(Date.now() + 3 * logsMs);
  expect(await artifacts.readLog("a")).toBeUndefined();
});

it("caps a log the same way when it arrives in pieces", () => {
  const pieces = Array.from({ length: 100 }, (_, index) => Buffer.alloc(99_999, index));
  const log = new CappedLog();
  for (const piece of pieces) log.append(piece);
  expect(log.contents().equals(capLog(Buffer.concat(pieces)))).toBe(true);
});

it("tells a missing artifact from one that it cannot open", async () => {
  const { artifacts, blobs, stored, write } = await open();
  await write.files("a", { log: Buffer.from("log"), erroredState: Buffer.from("state") });
  expect(String(await artifacts.readErroredState("a"))).toBe("state");
  expect(await artifacts.readLog("b")).toBeUndefined();
  const [{ data }] = await stored("errored-state");
  await blobs.put({ kind: "log", id: "a" }, Buffer.from(data), { ttlMs: HOUR_MS });
  await expect(artifacts.readLog("a")).rejects.toBeInstanceOf(ArtifactUnreadable);
});

it("stops reading a bundle at the cap, and points to S3", async () => {
  const artifacts = new RunArtifacts(undefined, undefined, {
    keys: grantKeys([Buffer.alloc(32)], "a"),
    store: "database",
  });
  const mebibyte = Buffer.alloc(2 ** 20);
  async function* endless() {
    for (;;) yield mebibyte;
  }
  expect(await artifacts.sealBundle({ repositoryId: 1, state: "s", planId: "a" }, endless())).toMatchObject({
    problems: [{ summary: expect.stringContaining("128 MiB"), remedy: expect.stringContaining("S3") }],
  });
});
