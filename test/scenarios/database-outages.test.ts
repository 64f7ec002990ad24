import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { Program, freePort } from "../support/installation.mjs";
import { query, startRelay } from "../support/postgres.mjs";
import {
  answer,
  answersTo,
  approved,
  checks,
  createApplyGate,
  newRepository,
  summary,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

const LEASE_MS = 2000;
/** No test lasts as long as a sweep's period, so only an early sweep can ask for a refused webhook again. */
const env = { PLANLOCK_LEASE_SECONDS: String(LEASE_MS / 1000), PLANLOCK_SWEEP_SECONDS: "600" };

const readiness = (url) => fetch(`${url}/readyz`).then(async (reply) => `${reply.status} ${await reply.text()}`);
const becomes = (url, expected) =>
  until(`/readyz says ${expected}`, async () => (await readiness(url)) === `${expected}\n`);
const count = (text, part) => text.split(part).length - 1;

async function midApply(it) {
  const e = await newRepository(it);
  const applyGate = await createApplyGate("slow");
  const pull = await e.open(e.stack("a", applyGate.code));
  await approved(pull);
  const comment = await pull.comment("author", "/apply");
  await applyGate.entered();
  return { e, pull, applyGate, comment };
}

async function endsAppliedOnce({ e, pull, applyGate, comment }) {
  expect(await answer(pull, comment)).toContain("Applied 1 stack");
  await checks(pull, "success", "success");
  const applies = (await e.audit()).map(({ kind }) => kind).filter((kind) => kind.startsWith("appl"));
  expect([applyGate.entries(), applies]).toEqual([1, ["apply-started", "applied"]]);
}

/** The apply ends, and another is asked for, while the database is in trouble. */
async function outlasts(it, running, { says, begin, end }) {
  const waiting = await running.e.open(running.e.stack("b", value("x", 1)));
  await approved(waiting);
  await summary(waiting, "ready to apply");
  const from = it.servers[0].output.length;
  await begin();
  await becomes(it.urls[0], `503 ${says}.`);
  const late = await waiting.comment("author", "/apply");
  await until("the webhook is refused", () => it.servers[0].output.includes("A webhook could not be stored", from));
  running.applyGate.open();
  await until("the apply has ended", () => running.e.state("a") && !running.e.locked("a"));
  await sleep(LEASE_MS);
  expect([running.e.state("b"), answersTo(running.pull, running.comment)]).toEqual([undefined, []]);

  await end();
  await becomes(it.urls[0], "200 ok");
  await endsAppliedOnce({
    ...running,
    e: { audit: async () => (await running.e.audit()).filter(({ stackId }) => stackId === "a") },
  });
  expect(await answer(waiting, late)).toContain("Applied 1 stack");
  return it.servers[0].output.slice(from);
}

describe("PostgreSQL", () => {
  const it = useInstallation({ database: "own-postgres", env });
  const setReadOnly = async (setting) => {
    await query(it.databaseUrl, `alter system set default_transaction_read_only = ${setting}`);
    await query(it.databaseUrl, "select pg_reload_conf()");
  };
  let relay;
  beforeAll(async () => {
    relay = await startRelay(it.databaseUrl);
    await it.servers[0].end();
    it.servers[0].env.DATABASE_URL = relay.url;
    await it.servers[0].start();
    await becomes(it.urls[0], "200 ok");
    return () => relay.stop();
  });

  test("read-only, hung and then killed during one apply: that is never silence, and all of it catches up", async () => {
    const running = await midApply(it);
    const from = it.servers[0].output.length;
    // Each outlasts a lease, and the server gets only a moment between them.
    await setReadOnly("on");
    await becomes(it.urls[0], "503 The database is read-only.");
    await sleep(LEASE_MS);
    it.workers[0].signal("SIGSTOP");
    await setReadOnly("off");
    await becomes(it.urls[0], "200 ok");
    await sleep(LEASE_MS / 4);
    it.postgres.signal("SIGSTOP");
    await becomes(it.urls[0], "503 The database does not answer.");
    expect((await fetch(`${it.urls[0]}/healthz`)).status).toBe(200);
    it.postgres.signal("SIGCONT");
    await becomes(it.urls[0], "200 ok");
    await sleep(LEASE_MS / 4);
    it.workers[0].signal("SIGCONT");
    expect(count(it.servers[0].output.slice(from), "or let the database take writes again")).toBe(1);

    const killed = {
      says: "The database does not answer",
      begin: () => it.postgres.kill(),
      end: () => it.postgres.start(),
    };
    const logged = await outlasts(it, running, killed);
    expect([count(logged, "Check that it is running"), count(logged, "The database works again.")]).toEqual([1, 1]);
    expect(it.output()).not.toContain(new URL(it.databaseUrl).password);
  });

  test("the answers to the commits of an apply's start and of its result are lost: it is applied once", async () => {
    const lost = ["apply-started", '"applied"'].map((text) => relay.loseCommitAnswer(text));
    const running = await midApply(it);
    running.applyGate.open();
    await endsAppliedOnce(running);
    expect(lost.map((each) => each.happened)).toEqual([true, true]);
  });

  test("a wrong password or database is logged once, and a server that waits for its database starts with it", async () => {
    async function serverWith(change) {
      const [url, port] = [Object.assign(new URL(it.databaseUrl), change), await freePort()];
      const settings = { ...it.servers[0].env, DATABASE_URL: url.href, PORT: String(port) };
      const server = await new Program(["server"], settings, "is listening").start();
      onTestFinished(() => server.end("SIGKILL"));
      expect(await readiness(`http://127.0.0.1:${port}`)).toBe("503 The server is not ready. Its log says why.\n");
      return server;
    }
    const [refused, early] = await Promise.all([
      serverWith({ password: "not-the-one" }),
      serverWith({ pathname: "later" }),
    ]);
    expect([count(refused.output, "Check the user and the password"), refused.output.includes("not-the-one")]).toEqual([
      1,
      false,
    ]);
    expect(count(early.output, "Create it, or correct its name")).toBe(1);
    await query(it.databaseUrl, "create database later");
    await becomes(`http://127.0.0.1:${early.env.PORT}`, "200 ok");
  });
});

describe.runIf(process.platform === "linux")("the embedded database", () => {
  const it = useInstallation({ database: "embedded", env });
  const limitFiles = (bytes) => execFileSync("prlimit", ["--pid", String(it.servers[0].pid), `--fsize=${bytes}:`]);

  test("cannot grow during an apply: all of it catches up once it can, with no restart", async () => {
    const full = {
      says: "The database is out of disk space",
      begin: () => limitFiles(1),
      end: () => limitFiles("unlimited"),
    };
    const logged = await outlasts(it, await midApply(it), full);
    expect([count(logged, "Make room on its disk"), count(logged, "The database works again.")]).toEqual([1, 1]);
  });
});
