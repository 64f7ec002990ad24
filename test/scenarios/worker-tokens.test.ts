import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sign } from "../../src/config/environment/keyring.ts";
import { newWorkerToken, parseWorkerToken } from "../../src/config/environment/worker-token.ts";
import { RUNS_PATH } from "../../src/protocol/runs/messages.ts";
import { TOKEN_COPY_KEY } from "../../src/server/worker-tokens/redis-copy.ts";
import { digestOf } from "../../src/server/worker-tokens/token-rows.ts";
import {
  answer,
  approved,
  checks,
  createApplyGate,
  everythingStored,
  newRepository,
  summary,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation({ servers: 2, misbehaves: false });
const FAILED = { kind: "failed", problems: [{ summary: "It was made up.", remedy: "" }] };

async function workerToken(...args: string[]): Promise<string> {
  const { stdout, stderr, exitCode } = await it.cli(["worker-token", ...args]);
  expect({ stderr, exitCode }).toEqual({ stderr: "", exitCode: 0 });
  return stdout;
}

/** A request with nothing but a token. Tokens are made and revoked on the other server. */
async function ask(token: string, step: string, body: object = {}) {
  const request = { method: "POST", headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(body) };
  const response = await fetch(`${it.urls[1]}${RUNS_PATH}/${step}`, request);
  return { status: response.status, ...(await response.json()) };
}

const runsOf = async (e, pull) =>
  (await it.store.records.record({ kind: "pull", repositoryId: e.repo.id, number: pull.number })).runs;

async function queuedLease(e, pull, kind: string) {
  const isQueued = ({ task, phase }) => task.kind === kind && phase === "queued";
  const { id } = await until(`a ${kind} is queued`, async () => (await runsOf(e, pull)).find(isQueued));
  const ticket = { v: 1, subject: `${e.repo.id}:pull:${pull.number}`, runId: id };
  return { ticket, lease: randomBytes(16).toString("hex"), protocol: 2 };
}

async function claim(token: string, lease: object) {
  const { kind, receipt } = await ask(token, "claim", lease);
  expect(kind).toBe("granted");
  return { ...lease, receipt };
}

test("a token is printed once, is stored nowhere, opens no operator's route, and is revoked on every server", async () => {
  const token = await workerToken("--pool", "listed");
  const { id, pool } = parseWorkerToken(token);
  expect([pool, await ask(token, "hello")]).toEqual(["listed", { status: 200 }]);
  expect((await everythingStored(it)) + it.output()).not.toContain(token.slice(-64));
  for (const forged of [token.replace("listed", "default"), newWorkerToken("default", "0".repeat(12)).text])
    expect(await ask(forged, "hello")).toMatchObject({ status: 401, denied: "unknown-token" });
  for (const [method, path] of [
    ["GET", "repos"],
    ["GET", `runs/${id}/log`],
    ["GET", "worker-tokens"],
    ["POST", "worker-tokens"],
    ["POST", `worker-tokens/${id}/revoke`],
  ]) {
    const response = await fetch(`${it.urls[0]}/api/v1/${path}`, {
      method,
      headers: { authorization: `Bearer ${token}` },
    });
    expect([path, response.status]).toEqual([path, 401]);
  }

  expect(await workerToken("--revoke", token)).toContain(`${id} of the pool \`listed\` is revoked`);
  expect(await ask(token, "hello")).toMatchObject({ status: 401, denied: "revoked-token" });
  const time = expect.stringMatching(/^\d{4}-/);
  expect(JSON.parse(await workerToken("--list", "--pool", "listed", "--json"))).toEqual([
    { id, pool, madeAt: time, lastUsedAt: time, revokedAt: time },
  ]);
  expect(await it.cli(["worker-token", "--revoke", "0123456789ab"])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("No worker token has that id"),
  });
});

test("a run belongs to its pool and to the token that claimed it, and its result to any token of that pool", async () => {
  const [holder, peer, stranger] = [await it.newToken("own"), await it.newToken("own"), await it.newToken("other")];
  const earlierRelease = sign([Buffer.from(it.shared.PLANLOCK_KEY, "hex")], "worker-token", "");
  const e = await newRepository(it, { "planlock.yml": "pool: own\n" });
  const pull = await e.open(e.stack("a", value("x", 1)));
  const asked = await queuedLease(e, pull, "plan");
  expect(await ask(stranger, "claim", asked)).toMatchObject({ status: 403, denied: "not-yours" });
  expect(await ask(earlierRelease, "claim", asked)).toMatchObject({ kind: "dropped" });
  for (const token of [holder, stranger]) await ask(token, "result", { ...asked, outcome: FAILED });
  expect(await runsOf(e, pull)).toMatchObject([{ id: asked.ticket.runId, phase: "queued" }]);

  // The others are given the lease and the receipt, which is more than they could learn.
  const first = await claim(holder, asked);
  expect(await ask(peer, "claim", first)).toMatchObject({ kind: "dropped" });
  for (const token of [peer, stranger, earlierRelease])
    expect(await ask(token, "heartbeat", first)).toMatchObject({ kind: "forgotten" });
  for (const token of [stranger, earlierRelease])
    for (const lease of [first, asked])
      expect(await ask(token, "result", { ...lease, outcome: FAILED })).toMatchObject({ status: 403 });
  expect(await ask(holder, "heartbeat", first)).toMatchObject({ kind: "wanted" });

  await workerToken("--revoke", parseWorkerToken(holder).id);
  expect(await ask(holder, "heartbeat", first)).toMatchObject({ kind: "forgotten" });
  expect(await ask(holder, "result", { ...first, outcome: FAILED })).toMatchObject({ status: 200 });
  const again = await queuedLease(e, pull, "plan");
  expect(await runsOf(e, pull)).toMatchObject([{ attempt: 2, setback: expect.stringContaining("revoked") }]);
  expect(await ask(holder, "claim", again)).toMatchObject({ status: 401, denied: "revoked-token" });

  const second = await claim(peer, again);
  expect(await ask(holder, "result", { ...second, outcome: FAILED })).toMatchObject({ status: 401 });
  expect(await ask(await it.newToken("own"), "result", { ...second, outcome: FAILED })).toMatchObject({ status: 200 });
  await summary(pull, "It was made up.");
});

test("a revoked token starts no apply, and one that it has started delivers its result and its unsaved state", async () => {
  const e = await newRepository(it, { "planlock.yml": "pool: {plan: default, apply: writers}\n" });
  const gate = await createApplyGate("slow");
  const pull = await e.open(e.stack("a", gate.code));
  await approved(pull);
  const comment = await pull.comment("author", "/apply");
  const [planner, early] = [await it.newToken(), await it.newToken("writers")];
  const asked = await queuedLease(e, pull, "apply");
  expect(await ask(planner, "claim", asked)).toMatchObject({ status: 403 });
  const lease = await claim(early, asked);
  expect(await ask(planner, "start", lease)).toMatchObject({ kind: "dropped" });
  await workerToken("--revoke", early);
  expect(await ask(early, "start", lease)).toMatchObject({ kind: "dropped" });
  const applied = { ...lease, outcome: { kind: "applied", outputs: {} } };
  expect(await ask(early, "result", applied)).toMatchObject({ status: 401 });
  expect(await runsOf(e, pull)).toMatchObject([{ phase: "claimed" }]);
  await ask(early, "result", { ...lease, outcome: FAILED });

  // It takes its pool from its token.
  const token = await it.newToken("writers");
  const worker = await it.addWorker({ PLANLOCK_WORKER_TOKEN: token, PLANLOCK_LEASE_SECONDS: "3" });
  await gate.entered();
  await workerToken("--revoke", token);
  await until("the worker says why it is rejected", () => /has been revoked.*--pool writers/.test(worker.output));
  const [{ id, lease: held }] = await runsOf(e, pull);
  const running = { ticket: { ...asked.ticket, runId: id }, lease: held };
  expect([await ask(token, "heartbeat", running), gate.isOccupied()]).toMatchObject([{ kind: "wanted" }, true]);
  it.states.failWrites = true;
  gate.open();
  expect(await answer(pull, comment)).toContain(`planlock errored-state ${id}`);
  it.states.failWrites = false;
  const file = join(it.directory, "unsaved.tfstate");
  expect(await it.cli(["errored-state", id, file])).toMatchObject({ exitCode: 0 });
  expect(JSON.parse(await readFile(file, "utf8")).resources).toMatchObject([{ name: "slow" }]);
  expect([await worker.end(), gate.entries()]).toEqual([0, 1]);
});

test("a worker that has only the key prints the upgrade step, and one that has both is told to give it up", async () => {
  const { exitCode, stderr } = await it.cli(["worker"]);
  expect([exitCode, stderr]).toEqual([
    1,
    expect.stringMatching(/no longer takes `PLANLOCK_KEY`.*planlock worker-token/),
  ]);
  const both = await it.addWorker({ PLANLOCK_KEY: it.shared.PLANLOCK_KEY }, ["--pool", "idle"]);
  const told = [both, it.workers[0]].map(({ output }) => output.includes("This worker is given `PLANLOCK_KEY`"));
  expect([told, await both.end()]).toEqual([[true, false], 0]);
});

test("a lost database gets its tokens and revocations back from Redis, and takes none that a worker wrote there", async () => {
  const [live, revoked] = [await workerToken(), await workerToken()];
  await workerToken("--revoke", revoked);
  const [genuine] = await it.redis.smembers(TOKEN_COPY_KEY);
  const forged = newWorkerToken("writers");
  const row = { id: forged.id, pool: forged.pool, digest: digestOf(forged), made_at: 0, revoked_at: null };
  await it.redis.sadd(TOKEN_COPY_KEY, `${genuine.split(" ")[0]} ${JSON.stringify(row)}`, "junk");
  await it.loseDatabase();
  expect(await Promise.all([live, revoked, forged.text].map((token) => ask(token, "hello")))).toMatchObject([
    { status: 200 },
    { denied: "revoked-token" },
    { denied: "unknown-token" },
  ]);
  expect(it.output()).toContain("The database lacked worker tokens");
  const e = await newRepository(it);
  await checks(await e.open(e.stack("a", value("x", 1))), "success", "action_required");
});
