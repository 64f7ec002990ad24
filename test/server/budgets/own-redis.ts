import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { onTestFinished, vi } from "vitest";
import { startPrivateRedis } from "../../../src/toolchain/private-redis.ts";

/** A Redis that lasts for one test, which may stop it. `pass` moves the servers' clock. */
export async function ownRedis() {
  const directory = await mkdtemp(join(tmpdir(), "planlock-budgets-"));
  const server = await startPrivateRedis({ directory });
  const redis = new Redis(server.url).on("error", () => {});
  await once(redis, "ready");
  onTestFinished(async () => {
    redis.disconnect();
    await server.stop();
    await rm(directory, { recursive: true });
  });
  let now = Date.now();
  vi.spyOn(Date, "now").mockImplementation(() => now);
  return {
    redis,
    pass: (ms: number) => void (now += ms),
    stop: () => Promise.all([new Promise((resolve) => redis.once("close", resolve)), server.stop()]),
  };
}
