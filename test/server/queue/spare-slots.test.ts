import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { announceSlots } from "../../../src/protocol/queue/pools.ts";
import { takeSpareSlots } from "../../../src/server/queue/spare-slots.ts";
import { startPrivateRedis } from "../../../src/toolchain/private-redis.ts";

test("checks take half of a pool's slots across all repositories, and at least one", async () => {
  const directory = mkdtempSync(join(tmpdir(), "planlock-slots-"));
  const server = await startPrivateRedis({ directory });
  const redis = new Redis(server.url);
  onTestFinished(async () => {
    redis.disconnect();
    await server.stop();
    rmSync(directory, { recursive: true });
  });
  const take = (owner, ids, pool = "default") => takeSpareSlots(redis, pool, owner, ids, 600_000);
  await announceSlots(redis, "default", { id: "one", slots: 2 }, 600_000);
  await announceSlots(redis, "default", { id: "two", slots: 3 }, 600_000);

  expect(await take("1:branch", ["a", "b", "c"])).toEqual(["a", "b"]);
  expect(await take("11:branch", ["x"])).toEqual([]);
  expect(await take("11:branch", ["y", "z"], "small")).toEqual(["y"]);
  expect(await take("1:branch", ["b"])).toEqual(["b"]);
  expect(await take("11:branch", ["x", "y"])).toEqual(["x"]);
});
