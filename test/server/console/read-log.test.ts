import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { Artifacts } from "../../../src/protocol/artifacts/artifacts.ts";
import { readLogFrom } from "../../../src/server/console/read-log.ts";
import { writerFor } from "../../protocol/artifacts/bundles.ts";
import { startBench } from "../../worker/support/bench.ts";

test("a lost worker's lines remain and are said to be only a part, until its finished log comes, which needs no Redis", async () => {
  const { blobs, redis, artifacts, stopRedis, keys } = await startBench();
  const [running, lost] = [null, { at: 0, outcome: null }].map((ending) => ({ id: "lost", ending }));
  await artifacts.live.append("lost", [{ offset: 2000, bytes: Buffer.from("Creating…\n") }]);
  expect(await readLogFrom(artifacts, running, 0, 0)).toEqual({
    text: "[2,000 bytes left out]\nCreating…\n",
    whole: false,
    next: 2012,
    notice: null,
  });
  expect(await readLogFrom(artifacts, running, 2012, 1e9)).toEqual({
    text: "",
    whole: false,
    next: 2012,
    notice: null,
  });
  expect(await readLogFrom(artifacts, lost, 2000, 1e9)).toMatchObject({ text: "Creating…\n" });
  expect(await readLogFrom(artifacts, lost, 2012, 1e9)).toMatchObject({
    next: null,
    notice: expect.stringContaining("only what the worker sent"),
  });

  const more = Array.from({ length: 40 }, (_, index) => ({ offset: 3000 + index, bytes: Buffer.from("x") }));
  await artifacts.live.append("lost", more);
  await artifacts.keepPartialLog("lost", 60_000);
  await redis.flushall();
  const kept = /^\[The whole log was never.*\n\[2,000 bytes left out]\nCreating…\n\[988 bytes left out]\nx{40}$/;
  expect(await readLogFrom(artifacts, lost, 0, 0)).toMatchObject({ text: expect.stringMatching(kept), next: null });
  expect(await artifacts.keepLog("lost", 60_000)).toBe(false);

  await stopRedis();
  expect(await readLogFrom(artifacts, running, 2012, 0)).toMatchObject({
    next: 2012,
    notice: expect.stringContaining("Redis does not answer"),
  });

  await writerFor(artifacts, keys).log("lost", "All of it\n");
  expect(await readLogFrom(artifacts, lost, 2012, 0)).toEqual({
    text: "All of it\n",
    whole: true,
    next: null,
    notice: null,
  });
  const rekeyed = new Artifacts(blobs, redis, [randomBytes(32)]);
  expect(await readLogFrom(rekeyed, lost, 0, 0)).toMatchObject({
    text: "",
    notice: expect.stringContaining("PLANLOCK_KEY"),
  });
});
