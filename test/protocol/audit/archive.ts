import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { afterAll, beforeAll, beforeEach } from "vitest";
import { startPrivateRedis } from "../../../src/toolchain/private-redis.ts";

export const [OLD, NEW] = [Buffer.alloc(32, 1), Buffer.alloc(32, 2)];
export const REPOSITORY = { id: 7, installationId: 1, owner: "acme", name: "infra" };
export const LOG = "planlock:audit:7";
export const HEAD = "planlock:audit-head:7";

export const event = (kind, more = {}) => ({ v: 1, at: 1000, pull: 1, head: "abc", kind, ...more });

/** A real Redis, empty for each test. */
export function useRedis() {
  const holder: any = {
    lines: async () => (await holder.redis.xrange(LOG, "-", "+")).map(([, [, line]]) => line),
    async rewrite(lines) {
      await holder.redis.del(LOG);
      for (const line of lines) await holder.redis.xadd(LOG, "*", "json", line);
    },
  };
  let server;
  beforeAll(async () => {
    holder.directory = await mkdtemp(join(tmpdir(), "planlock-audit-"));
    server = await startPrivateRedis({ directory: join(holder.directory, "redis") });
    holder.url = server.url;
    holder.redis = new Redis(server.url);
  });
  beforeEach(() => holder.redis.flushall());
  afterAll(async () => {
    holder.redis.disconnect();
    await server.stop();
    await rm(holder.directory, { recursive: true });
  });
  return holder;
}
