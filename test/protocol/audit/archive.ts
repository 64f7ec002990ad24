import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { afterAll, beforeAll, beforeEach } from "vitest";
import { ChainKeys } from "../../../src/protocol/audit/chain.ts";
import { AuditLog } from "../../../src/server/store/audit-log.ts";
import { startPrivateRedis } from "../../../src/toolchain/private-redis.ts";
import { testDatabase } from "../../support/databases.mjs";

export const [OLD, NEW] = [Buffer.alloc(32, 1), Buffer.alloc(32, 2)];
export const REPOSITORY = { id: 7, installationId: 1, owner: "acme", name: "infra" };

export const event = (kind, more = {}) => ({ v: 1, at: 1000, pull: 1, head: "abc", kind, ...more });

/** A real database, empty for each test, with ways to tamper with the log of repository 7. */
export function useLog(engine) {
  let opened;
  const sql = () => opened.database.sql;
  const holder: any = {
    async lines() {
      const entries = sql().selectFrom("audit_entries").select("line").where("repository_id", "=", 7);
      return (await entries.orderBy("position").execute()).map(({ line }) => line);
    },
    /** As someone with a SQL shell would, who leaves the index as it is. */
    async rewrite(lines) {
      await sql().deleteFrom("audit_entries").where("repository_id", "=", 7).execute();
      const rows = lines.map((line, index) => ({ repository_id: 7, position: index + 1, line }));
      if (rows.length > 0) await sql().insertInto("audit_entries").values(rows).execute();
    },
    head: async (id = 7) => (await holder.log.page(id)).head,
    setHead: (line) => holder.log.adoptHead(7, line),
    async empty() {
      for (const { name } of opened.tables) if (!name.startsWith("migration")) await sql().deleteFrom(name).execute();
    },
  };
  beforeAll(async () => {
    opened = await testDatabase(engine);
    opened.tables = await sql().introspection.getTables();
    holder.directory = await mkdtemp(join(tmpdir(), "planlock-audit-"));
    holder.database = opened.database;
    holder.log = new AuditLog(opened.database, new ChainKeys([OLD]));
  });
  beforeEach(() => holder.empty());
  afterAll(async () => {
    await opened.remove();
    await rm(holder.directory, { recursive: true });
  });
  return holder;
}

/** A real Redis, empty for each test. */
export function useRedis() {
  const holder: any = {};
  let server;
  beforeAll(async () => {
    holder.directory = await mkdtemp(join(tmpdir(), "planlock-redis-"));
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
