import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { afterAll, beforeAll, expect, test } from "vitest";
import {
  answer,
  approved,
  command,
  createApplyGate,
  newRepository,
  planIdOf,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation({
  servers: 2,
  workers: 0,
  misbehaves: false,
  operator: { storage: "redis" },
  env: { PLANLOCK_LEASE_SECONDS: "3" },
});

/** The requests for blobs that passed a proxy with nginx's default limit, which sends each to the other server. */
const passed = [];
const front = createServer((incoming, response) => {
  const { method, headers, url } = incoming;
  if (Number(headers["content-length"]) > 2 ** 20) return void response.writeHead(413).end();
  if (url.includes("/blobs/") && !url.endsWith("/apply-note")) passed.push({ method, url });
  const forwarded = request(it.urls[passed.length % 2] + url, { method, headers }, (reply) =>
    reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
  );
  incoming.pipe(forwarded.on("error", () => response.destroy()));
});

beforeAll(async () => {
  await once(front.listen(0, "127.0.0.1"), "listening");
  await it.addWorker({ PLANLOCK_URL: `http://127.0.0.1:${front.address().port}` });
});
afterAll(() => front.close().closeAllConnections());

test("a large plan passes a proxy, outlives Redis and is applied", async () => {
  const e = await newRepository(it);
  // A plan file holds its configuration.
  const padding = (): string => `# ${randomBytes(600_000).toString("base64")}\n`;
  const pull = await e.open({ ...e.stack("a", value("x", 1)), "a/one.tf": padding(), "a/two.tf": padding() });
  await approved(pull);
  const planId = planIdOf(pull, "a");
  const pieces = passed.filter(({ url }) => url.endsWith(`/bundle/${planId}`));
  expect(pieces.map(({ method }) => method)).toEqual(["PUT", "PUT"]);
  expect((await it.redis.keys("*")).filter((key) => /:(bundle|diff|log|stored-in):/.test(key))).toEqual([]);

  // Logs and diffs came with their results.
  expect(passed).toEqual(pieces);

  await it.redis.flushall();
  expect(await command(pull, "author", "/apply")).toContain(`Applied plan \`${planId}\``);
  expect(e.deployed("a")).toEqual({ x: 1 });
  expect((await it.cli(["logs", planId])).stdout).toContain("Stored the plan");
  expect(await it.database.sql.selectFrom("blobs").select("id").where("kind", "=", "bundle").execute()).toEqual([]);
});

test("the lines of an apply whose worker is lost outlive Redis, until the whole log comes", async () => {
  const [e, applyGate] = [await newRepository(it), await createApplyGate("slow")];
  const pull = await e.open(e.stack("a", applyGate.code));
  await approved(pull);
  const comment = await pull.comment("author", "/apply");
  await applyGate.entered();
  const [{ id }] = (await it.store.records.record({ kind: "pull", repositoryId: e.repo.id, number: pull.number })).runs;
  await until("its lines are in Redis", () => it.redis.exists(`planlock:live-log:${id}`));
  // Stopped, and not killed: any worker on this machine would find a dead one's log, and deliver it.
  process.kill(it.workers[0].pid, "SIGSTOP");
  expect(await answer(pull, comment)).toContain("went silent");
  await it.redis.flushall();
  expect((await it.cli(["logs", id])).stdout).toMatch(new RegExp(`^\\[The whole log was never.*Run ${id}: apply`, "s"));

  process.kill(it.workers[0].pid, "SIGCONT");
  applyGate.open();
  await until("the whole log is read", async () => (await it.cli(["logs", id])).stdout.includes("Result: applied"));
});
