import { readFileSync } from "node:fs";
import { execa } from "execa";
import { Redis } from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { ImportLease } from "../../../src/server/upgrade/import-state.ts";
import { until } from "../../support/installation.mjs";
import { allRows } from "../../support/stored.mjs";
import { ID, load, newServer, PULL, SAMPLE, snapshot, useRedis } from "./support.ts";

const old = useRedis();
const LEDGER = `planlock:ledger:${ID}`;
const FREEZE = { name: "incident", stacks: [], when: { kind: "dated", from: 1, until: null } };
/** The import is interrupted at each of its writes to Redis, and at one in this many of its reads. */
const STRIDE = Number(process.env.PLANLOCK_TEST_IMPORT_STRIDE ?? 97);

/** The tables without what differs from one import to the next. */
async function contents({ database }) {
  const varying = /^(stamp|changed_at|written_at|expires_at|due_at|timestamp)$/;
  const text = (row) => JSON.stringify(row, (name, value) => (varying.test(name) ? undefined : value));
  const { redis_import: _, ...tables } = await allRows(database);
  return Object.fromEntries(Object.entries<any[]>(tables).map(([name, rows]) => [name, rows.map(text).toSorted()]));
}

/** A connection that calls `before` with the number of each command, and sends only those that it lets through. */
function connection(before) {
  const redis = new Redis(old.server.url, { enableReadyCheck: false, disableClientInfo: true });
  const [send, own] = [redis.sendCommand.bind(redis), /^(hello|auth)$/];
  const seen = new WeakSet();
  redis.commands = 0;
  let cut = false;
  redis.sendCommand = (command, stream) => {
    if (own.test(command.name) || seen.has(command)) return send(command, stream);
    seen.add(command);
    if (before(++redis.commands, send, command) !== false) return send(command, stream);
    if (!cut) redis.disconnect();
    cut = true;
    command.reject(new Error("Killed."));
    return command.promise;
  };
  onTestFinished(() => redis.disconnect());
  return redis;
}

async function undisturbed() {
  await load(old.redis);
  const [server, points] = [await newServer(old.redis), []];
  await server.upgrade(
    connection((count, _, { name, args }) => {
      const isWrite = ["multi", "unlink"].includes(name) || (name === "set" && !/due|ledger|repos|pause/.test(args[0]));
      if (isWrite || count % STRIDE === 0) points.push(count);
    }),
  );
  return { whole: await contents(server), points };
}

async function fresh() {
  await old.redis.flushall();
  await load(old.redis);
  return newServer(old.redis);
}

/** A write to the database, as a server that uses it would make. */
async function freeze({ store }) {
  await store.records.adoptRepoRecord(ID, { v: 1, since: Date.now(), states: {}, waits: {}, freezes: [] });
  await store.records.transact(PULL, ({ record, repoRecord }) => ({
    record,
    repoRecord: { ...repoRecord, freezes: [FREEZE] },
    audit: [],
  }));
}

test("an import that is cut off anywhere is finished by the next, with the same result", async () => {
  const { whole, points } = await undisturbed();
  expect(points.length).toBeGreaterThan(5);
  for (const point of points) {
    const server = await fresh();
    await server.upgrade(connection((count) => count < point)).catch(() => {});
    await server.upgrade();
    expect([point, await contents(server), await old.redis.keys("planlock:[dm]o*")]).toEqual([point, whole, []]);
  }
});

test("with Redis wiped anywhere, no server starts on a part of the records, and the backup is imported whole", async () => {
  const { whole, points } = await undisturbed();
  const endings = new Set();
  for (const point of points) {
    const server = await fresh();
    const wiping = connection((count, send) => {
      if (count === point) void send(new Redis.Command("flushall"));
    });
    await server.upgrade(wiping).catch(() => {});
    const ending = await server.upgrade().then(
      ({ phase }) => phase,
      ({ message }) => message.split(",")[0],
    );
    endings.add(ending);
    if (ending !== "imported") {
      await old.redis.flushall();
      await load(old.redis);
      await server.upgrade();
    }
    expect([point, await contents(server)]).toEqual([point, whole]);
  }
  expect([...endings]).toEqual(expect.arrayContaining(["imported", "The database has an unfinished import"]));
});

/** Stops after everything has been copied, as the fence is checked for the last time. */
async function unfinishedImport(server) {
  let checks = 0;
  const killed = connection((_, __, { name }) => name !== "mget" || ++checks < 2);
  await expect(server.upgrade(killed)).rejects.toThrow("Killed.");
  expect(await server.store.versions.latest(ID)).toHaveLength(1);
}

test("what an old server has made of a wiped Redis does not replace an unfinished import", async () => {
  const server = await fresh();
  await unfinishedImport(server);
  const copied = await contents(server);
  await old.redis.flushall();
  await old.redis.hset("planlock:repositories", SAMPLE.hashes["planlock:repositories"]);
  await old.redis.hset(LEDGER, "json", JSON.stringify({ ...JSON.parse(SAMPLE.hashes[LEDGER].json), since: 2 ** 42 }));
  await expect(server.upgrade()).rejects.toThrow(/unfinished import.*restore Redis from its backup/);
  expect(await contents(server)).toEqual(copied);
});

test("after going back as the guide says, Redis is as it was, and the next import has nothing of the first", async () => {
  const [server, { redis }] = [await fresh(), old];
  const before = await snapshot(redis);
  const [, script] = /take the fence down[^]*?```sh\n([^]*?)```/.exec(readFileSync("docs/guides/upgrade.md", "utf8"));
  const env = { REDISCLI_AUTH: new URL(old.server.url).password, PORT: String(old.server.port) };
  const goBack = () =>
    execa("bash", ["-e"], { env, input: `redis-cli() { command redis-cli -p "$PORT" "$@"; }\n${script}` });
  await goBack();
  expect(await snapshot(redis)).toEqual(before);
  await unfinishedImport(server);
  await goBack();
  expect(await snapshot(redis)).toEqual(before);
  await redis.del(Object.keys(SAMPLE.lists));
  await redis.xtrim(`planlock:audit:${ID}`, "MAXLEN", 2);
  await server.upgrade();
  expect([await server.store.versions.latest(ID), (await server.store.audit.page(ID)).lines.length]).toEqual([[], 2]);
});

test("of servers that start together one imports, and one that has lost its lease can write nothing", async () => {
  await load(old.redis);
  const server = await newServer(old.redis, "postgres");
  await unfinishedImport(server);
  const stalled = new ImportLease(server.database);
  expect([await stalled.take(), await new ImportLease(server.database).take()]).toEqual([true, false]);
  await server.database.sql.updateTable("redis_import").set({ free_at: 0 }).execute();
  await Promise.all([1, 2, 3].map(() => server.upgrade(connection(() => true))));
  expect(server.said.filter((line) => line.includes("are imported into"))).toHaveLength(1);
  await expect(stalled.transaction(async () => {})).rejects.toThrow("Another server has taken over");
});

test("a database that met an empty Redis first imports the right one only while it has no records", async () => {
  const [unused, used] = [await newServer(old.redis), await newServer(old.redis)];
  for (const server of [unused, used]) await server.upgrade();
  await freeze(used);
  await old.redis.flushall();
  await load(old.redis);
  const before = [await snapshot(old.redis), await contents(used)];
  await expect(used.upgrade()).rejects.toThrow(/has records of its own.*point `DATABASE_URL` at an empty database/);
  expect([await snapshot(old.redis), await contents(used)]).toEqual(before);
  await unused.upgrade();
  expect(await unused.store.versions.latest(ID)).toHaveLength(1);
});

test("a running server stops working when its Redis turns out to hold records, until that is settled", async () => {
  const server = await newServer(old.redis);
  const preparation = server.prepare();
  await preparation.done;
  await freeze(server);
  await old.redis.flushall();
  await load(old.redis);
  await until("it refuses", () => preparation.whyNotDone?.includes("has records of its own"));
  await until("old servers are fenced", async () => (await old.redis.type(LEDGER)) === "string");
  await old.redis.flushall();
  await until("it works again", () => preparation.whyNotDone === undefined);
});

test("a second database is refused, during the import, after it, and after a wipe", async () => {
  const [first, second] = [await fresh(), await newServer(old.redis)];
  await unfinishedImport(first);
  await expect(second.upgrade()).rejects.toThrow(
    `being imported into another database: ${first.database.engine.location}`,
  );
  await first.prepare().done;
  await expect(second.upgrade()).rejects.toThrow("have been imported into another database");
  await old.redis.flushall();
  await until("the marker is back", () => old.redis.exists("planlock:imported-into"));
  await expect(second.upgrade()).rejects.toThrow("have been imported into another database");
});

test("an old snapshot of Redis is fenced and ignored, unless an old server has worked on it since", async () => {
  const server = await fresh();
  await server.upgrade();
  const written = Number.parseInt(SAMPLE.streams[`planlock:audit:${ID}`].at(-1)[0], 10);
  await server.database.sql
    .updateTable("redis_import")
    .set({ changed_at: written + 1000 })
    .execute();
  await freeze(server);
  const newer = await contents(server);
  const restore = () => old.redis.flushall().then(() => load(old.redis));

  await restore();
  await server.upgrade();
  expect(server.said.at(-1)).toMatch(/restored snapshot.*ignored.*`FLUSHDB`/);
  expect([await contents(server), await old.redis.type(LEDGER)]).toEqual([newer, "string"]);

  await restore();
  await old.redis.xadd(`planlock:audit:${ID}`, `${written + 2000}-0`, "json", "{}");
  await expect(server.upgrade()).rejects.toThrow(/has worked on this Redis's records since.*does not merge/);
  expect([await contents(server), await old.redis.type(LEDGER)]).toEqual([newer, "hash"]);
});

test("only the first start needs Redis, and on a new installation it takes few commands", async () => {
  const [server, counting, away] = [await newServer(old.redis), connection(() => true), connection(() => false)];
  await expect(server.upgrade(away)).rejects.toThrow("Killed.");
  await server.upgrade(counting);
  expect(counting.commands).toBeLessThan(25);
  expect(await server.upgrade(away)).toMatchObject({ phase: "unneeded" });
});
