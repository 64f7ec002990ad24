import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { ChainKeys } from "../../../src/protocol/audit/chain.ts";
import { ChainCheck } from "../../../src/protocol/audit/chain-check.ts";
import { DatabaseBlobs } from "../../../src/server/blobs/database-blobs.ts";
import { takeBlobsOfRun, takeLateBlobs } from "../../../src/server/upgrade/late-blobs.ts";
import { ENGINES } from "../../support/databases.mjs";
import { until } from "../../support/installation.mjs";
import { ID, KEYS, load, newServer, PULL, SAMPLE, snapshot, useRedis } from "./support.ts";

const old = useRedis();
const [DOCKET, AUDIT] = [`planlock:docket:${ID}:pull:1`, `planlock:audit:${ID}`];
const RECORD = JSON.parse(SAMPLE.hashes[DOCKET].json);
const [HOUR_MS, SHA, STATE] = [3_600_000, "a".repeat(40), "5".repeat(16)];
const NEVER_ABORTED = new AbortController().signal;
const json = (value) => JSON.stringify({ v: 1, ...value });

async function blobIn({ database }, kind, id) {
  const found = await new DatabaseBlobs(database).get({ kind, id });
  return found?.kind === "stored" ? buffer(found.content) : found;
}

describe.each(ENGINES)("into %s", (kind) => {
  test("what the samples lack is imported too, with what is left of its expiry, and the rest is cleared away", async () => {
    const { redis } = old;
    await load(redis);
    const command = (id) => ({ v: 1, id, commentId: 7, author: "author", at: 5, request: RECORD.commands[0].request });
    const ended = {
      ...RECORD,
      runs: [],
      entries: {},
      ending: { kind: "closed", stacks: [], warnings: [], reported: true },
    };
    const version = (pull) =>
      JSON.stringify({ ...JSON.parse(Object.values<string[]>(SAMPLE.lists)[0][0]), state: STATE, pull });
    const [now, state, base] = [Date.now(), randomBytes(700_000), `${ID}:base:default:main`];
    await redis
      .pipeline()
      .hset(DOCKET, "command:answered", "")
      .hset(`planlock:inbox:${ID}:pull:1`, { answered: json(command("answered")), new: json(command("new")) })
      .hset(`planlock:docket:${ID}:pull:2`, "json", JSON.stringify(ended))
      .pexpire(`planlock:docket:${ID}:pull:2`, HOUR_MS)
      .lpush(`planlock:versions:${ID}:${STATE}`, version(1), version(2))
      .zadd("planlock:unkept-logs", 12, "run")
      .zadd("planlock:due", now + HOUR_MS + 0.5, `${ID}:pull:2`)
      .hset(`planlock:heads:${ID}`, 1, json({ head: SHA, baseRef: "main" }))
      .zadd(`planlock:announced:${ID}:pull:1`, now - 5, json({ said: { kind: "command", at: 3 } }))
      .hset(`planlock:written-checks:${ID}:${SHA}`, "planlock/plan", json({ id: 4, conclusion: null, digest: "d" }))
      .hset(
        `planlock:written-comments:${ID}:1`,
        "9:written",
        json({ kind: "written", id: 9, body: "b", updatedAt: 1, seenAt: 2 }),
      )
      .rpush(`planlock:pushes:${base}`, ...[SHA, "b".repeat(40)].map((after) => json({ after, paths: null })))
      .set(`planlock:look-again:${ID}:pull:1`, now + 9000, "PX", HOUR_MS)
      .set("planlock:errored-state:run", state)
      .set("planlock:log:run", "sealed", "PX", HOUR_MS)
      .set("planlock:stored-in:log:run", "1 s3://later", "PX", HOUR_MS)
      .set("planlock:stored-in:bundle:run", "1 s3://bucket/prefix", "PX", HOUR_MS)
      .set(`planlock:swept:${ID}`, "pushed")
      .set("planlock:writes:1", "1")
      .set("planlock:unknown:thing", "1")
      .set("another-program", "1")
      .exec();
    const server = await newServer(redis, kind);
    const { store, database } = server;
    await server.upgrade();
    await takeLateBlobs(server, NEVER_ABORTED);

    expect(await store.inbox.read(PULL)).toEqual([command("new")]);
    expect((await store.versions.of(ID, STATE)).map(({ pull }) => pull)).toEqual([2, 1]);
    expect(await store.pendingLogs.all()).toEqual([{ runId: "run", since: 12 }]);
    expect(await store.heads.on(ID, SHA)).toEqual([{ number: 1, head: SHA, baseRef: "main" }]);
    expect(await store.announcements.about(ID, 1, [])).toEqual([{ kind: "command", at: 3, seenAt: now - 5 }]);
    expect((await store.ownWrites.checks(ID, SHA)).get("planlock/plan")).toMatchObject({ id: 4 });
    expect(await store.ownWrites.comments(ID, 1)).toMatchObject([{ id: 9, body: "b" }]);
    const pushes = await store.pushes.read({ kind: "base", repositoryId: ID, ref: "main", isDefault: true });
    expect(pushes.map(({ after }) => after[0])).toEqual(["a", "b"]);
    expect(await store.schedule.lookAgainAt(PULL)).toBe(now + 9000);
    const due = database.sql.selectFrom("schedule").select("due_at").where("subject", "=", `${ID}:pull:2`);
    expect(await due.execute()).toEqual([{ due_at: now + HOUR_MS + 1 }]);
    expect((await blobIn(server, "errored-state", "run")).equals(state)).toBe(true);
    expect(await blobIn(server, "log", "run")).toEqual(Buffer.from("sealed"));
    expect(await blobIn(server, "bundle", "run")).toEqual({ kind: "noted", location: "s3://bucket/prefix" });
    expect(Object.keys(await snapshot(redis)).map((key) => key.replace("planlock:", ""))).toEqual([
      "another-program",
      `audit-head:${ID}`,
      "due",
      "imported-into",
      `ledger:${ID}`,
      "lock:sweep",
      `pause:${JSON.parse(SAMPLE.hashes["planlock:repositories"][ID]).installationId}`,
      "pause:app",
      "repositories",
      "unknown:thing",
      "writes:1",
    ]);

    const keptAt = async (time) => {
      await Promise.all([store.prune(time), new DatabaseBlobs(database).prune(time)]);
      const { ending } = await store.records.record({ ...PULL, number: 2 });
      const blobs = [await blobIn(server, "log", "run"), await blobIn(server, "errored-state", "run")];
      return [ending, ...blobs].map(Boolean);
    };
    expect(await keptAt(now + HOUR_MS - 1000)).toEqual([true, true, true]);
    expect(await keptAt(Date.now() + HOUR_MS + 1000)).toEqual([false, false, true]);
  });

  test("a broken audit log has the same faults afterwards", async () => {
    const { redis } = old;
    await load(redis);
    await redis.xdel(AUDIT, SAMPLE.streams[AUDIT][2][0]);
    const added = [
      "not JSON",
      "a NUL: \0",
      Buffer.from([0xff]),
      ...Array.from({ length: 1100 }, (_, n) => `line ${n}`),
    ];
    await Promise.all(added.map((line) => redis.xadd(AUDIT, "*", "json", line)));
    const before = new ChainCheck(new ChainKeys(KEYS), await redis.get(`planlock:audit-head:${ID}`), {
      repositoryId: ID,
    });
    for (const [, [, line]] of await redis.xrange(AUDIT, "-", "+")) before.add(line);
    const { store, upgrade } = await newServer(redis, kind);
    await upgrade();
    const { check, lines } = await store.audit.open(ID);
    let count = 0;
    for await (const { line } of lines) [count] = [count + 1, check.add(line)];
    const faults = check.finish();
    expect([count, faults]).toEqual([SAMPLE.streams[AUDIT].length - 1 + added.length, before.finish()]);
    expect(faults).not.toEqual([]);
  });
});

test.each([
  ["a later format", ["HSET", DOCKET, "json", '{"v":99}'], /`json` is not in a format that this release reads/],
  ["broken JSON", ["HSET", `planlock:ledger:${ID}`, "json", "a-secret{"], /`json` is not JSON\. /],
  ["another type", ["SET", `planlock:inbox:${ID}:pull:1`, "x"], /It is a string, where Planlock kept a hash/],
  ["no subject", ["HSET", "planlock:docket:what", "json", JSON.stringify(RECORD)], /names no pull request/],
  ["no number", ["HSET", "planlock:outputs:what", "state", "c2VhbGVk"], /where a number belongs/],
  ["a plan's changes", ["SET", "planlock:changes:dca23e9ed281", "[]"], /not in a format/],
])(
  "%s stops the import before it has changed anything, and setting the key aside lets it go on",
  async (_, write, cause) => {
    const [{ redis }, [name, key, ...rest]] = [old, write];
    await load(redis);
    await redis.call(name, key, ...rest);
    const before = await snapshot(redis);
    const { upgrade, store } = await newServer(redis);
    const { message } = await upgrade().catch((error) => error);
    expect(message).toContain(`\`${key}\``);
    expect(message).toMatch(cause);
    expect(message).toMatch(/rename it/);
    expect(message).not.toContain("a-secret");
    expect(await snapshot(redis)).toEqual(before);
    await redis.rename(key, "set-aside");
    await upgrade();
    expect(await store.versions.latest(ID)).toHaveLength(1);
  },
);

test("the import waits for a reconcile that an old server has begun", async () => {
  const { redis } = old;
  await load(redis);
  await redis.multi().lpush("planlock:queue:reconcile:active", 7).set("planlock:queue:reconcile:7:lock", "x").exec();
  const { upgrade, store } = await newServer(redis);
  const upgraded = upgrade();
  await until("the fence is up", async () => (await redis.type("planlock:due")) === "string");
  await redis.set(
    `planlock:verdict:${ID}:pull:1`,
    (await redis.get(`planlock:verdict:${ID}:pull:1`)).replace("main", "late"),
  );
  expect(await Promise.race([upgraded, new Promise((done) => setTimeout(done, 500, "waiting"))])).toBe("waiting");
  await redis.del("planlock:queue:reconcile:7:lock");
  await upgraded;
  expect((await store.verdicts.read(PULL)).baseRef).toBe("late");
});

test("an old worker keeps its lease and the bundle of the apply that it has claimed, and what it stores later is taken", async () => {
  const { redis } = old;
  await load(redis);
  const run = { ...RECORD.runs[0], phase: "claimed", lease: "an-old-worker's-lease", silentSince: 1 };
  await redis.hset(DOCKET, "json", JSON.stringify({ ...RECORD, runs: [run] }));
  await redis.set(`planlock:log:${run.id}`, "first attempt", "PX", HOUR_MS);
  const server = await newServer(redis);
  await server.upgrade();
  expect(await server.store.heartbeats.alive(await server.store.records.record(PULL))).toEqual(new Set([run.id]));
  await takeLateBlobs(server, NEVER_ABORTED);
  expect(await redis.keys("planlock:[bl][uo][ng]*")).toEqual([`planlock:bundle:${run.task.planId}`]);

  await redis.set(`planlock:log:${run.id}`, "second attempt", "PX", HOUR_MS);
  await redis.set(`planlock:errored-state:${run.id}`, "state");
  await takeBlobsOfRun(server, run.id);
  expect(await redis.keys(`planlock:*:${run.id}`)).toEqual([]);
  await redis.set(`planlock:log:${run.id}`, "first attempt, from a snapshot", "PX", HOUR_MS / 2);
  await redis.set(`planlock:errored-state:${run.id}`, "from any worker, as all can write to Redis");
  await takeLateBlobs(server, NEVER_ABORTED);
  const kept = [await blobIn(server, "log", run.id), await blobIn(server, "errored-state", run.id)];
  expect(kept.map(String)).toEqual(["second attempt", "state"]);
});
