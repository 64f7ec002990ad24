import { once } from "node:events";
import { existsSync } from "node:fs";
import { readdir, readFile, stat, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { newWorkerToken } from "../../src/config/environment/worker-token.ts";
import { DEFAULT_LIMITS } from "../../src/config/operator/allowlist.ts";
import { poolsWithoutWorker } from "../../src/protocol/queue/pools.ts";
import { CLAIM_TRIES } from "../../worker/runs/runner.ts";
import { SettingsRefused } from "../../worker/worker.ts";
import { type Bench, BINARIES, eventually, HTTP_BACKEND, isAlive, startBench } from "./support/bench.ts";
import { timesAsked } from "./support/protocol-server.ts";

const SIMPLE = { "app/main.tf": `${HTTP_BACKEND}resource "terraform_data" "a" {}` };

function savedResources(bench: Bench): string[] | undefined {
  return bench.states.state("app")?.resources.map(({ name }) => name);
}

async function allGone(pids: number[]): Promise<void> {
  await eventually(async () => expect(await Promise.all(pids.map(isAlive))).not.toContain(true));
}

describe("a started apply", () => {
  it.each(BINARIES)("of %s saves and unlocks its state when cancelled, and leaves no process", async (binary) => {
    const bench = await startBench();
    const gate = bench.gate();
    await bench.worker();
    const run = await bench.offer(await bench.planned(await bench.stack(gate.files, { binary })));
    const { pids, directory } = await gate.reached();
    expect(bench.states.locked("app")).toBe(true);
    expect((await stat(directory)).mode & 0o777).toBe(0o700);
    run.heartbeat = "cancelled";
    const outcome = await bench.outcomeOf(run);
    expect(outcome).toMatchObject({ kind: "apply-failed", erroredState: false });
    expect(outcome).toHaveProperty("problems.0.summary", "The run was cancelled.");
    expect(savedResources(bench)).toContain("first");
    expect(bench.states.locked("app")).toBe(false);
    await allGone(pids);
  });

  it("outlasts a drain and being forgotten, and yields to the second signal", async () => {
    const bench = await startBench();
    const gate = bench.gate();
    const worker = await bench.worker();
    const job = await bench.planned(await bench.stack(gate.files));
    const run = await bench.offer(job);
    const { pids } = await gate.reached();
    run.heartbeat = "forgotten";
    const drained = worker.drain();
    const late = await bench.offer({ kind: "plan", stack: job.stack, preview: true });
    const beats = timesAsked(run, "heartbeat");
    await eventually(() => expect(timesAsked(run, "heartbeat")).toBeGreaterThan(beats + 10));
    expect(await Promise.all(pids.map(isAlive))).toEqual([true, true, true]);
    worker.interrupt();
    await drained;
    expect(run.outcomes).toHaveProperty("0.problems.0.summary", expect.stringContaining("worker was stopping"));
    expect(savedResources(bench)).toContain("first");
    expect(late.requests).toEqual([]);
    await bench.worker("next");
    expect(await bench.outcomeOf(late)).toMatchObject({ kind: "planned" });
  });

  it("is unknown when the binary is killed", async () => {
    const bench = await startBench();
    const gate = bench.gate();
    await bench.worker();
    const run = await bench.offer(await bench.planned(await bench.stack(gate.files)));
    const { pids } = await gate.reached();
    process.kill(pids[0]!, "SIGKILL");
    expect(await bench.outcomeOf(run)).toMatchObject({ kind: "apply-unknown", erroredState: false });
    await allGone(pids);
  });

  it("finishes without server and Redis, and the next workers deliver its result and log", async () => {
    const bench = await startBench();
    const gate = bench.gate();
    const { child } = bench.workerProcess();
    const run = await bench.offer(await bench.planned(await bench.stack(gate.files)));
    await gate.reached();
    run.failing = ["heartbeat", "log", "result"];
    await bench.stopRedis();
    child.kill("SIGTERM");
    await gate.open();
    expect(await child).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("Results stay in the outbox") });
    expect(savedResources(bench)).toEqual(["first", "second"]);
    const outbox = join(bench.root, "worker/outbox");
    const results = await readdir(outbox);
    expect(results).toHaveLength(1);
    expect(await readFile(join(outbox, results[0]!), "latin1")).not.toContain("applied");

    run.failing = ["log"];
    await Promise.all([bench.worker(), bench.worker()]);
    expect(await bench.outcomeOf(run)).toMatchObject({ kind: "applied", state: { size: 2 } });
    expect(await readdir(outbox)).toEqual(results);
    expect(bench.processLog.join()).toMatch(/log stays in the outbox.*database is full/);
    run.failing = [];
    await eventually(async () => expect(await readdir(outbox)).toEqual([]));
    expect(String(await bench.artifacts.readLog(run.id))).toContain("Apply complete!");
    await bench.startRedis();
    const stack = await bench.stack({});
    expect(await bench.run({ kind: "plan", stack, preview: true })).toMatchObject({ summary: { hasChanges: false } });
  });
});

describe("a worker that is killed", () => {
  it.each(BINARIES)("leaves no process, and %s saves and unlocks its state", async (binary) => {
    const bench = await startBench();
    const gate = bench.gate();
    const { child } = bench.workerProcess();
    const run = await bench.offer(await bench.planned(await bench.stack(gate.files, { binary })));
    const { pids, directory } = await gate.reached();
    child.kill("SIGKILL");
    await allGone(pids);
    expect(savedResources(bench)).toContain("first");
    expect(bench.states.locked("app")).toBe(false);

    await bench.worker("next");
    await eventually(async () =>
      expect(String(await bench.artifacts.readLog(run.id))).toContain("first: Creation complete"),
    );
    await eventually(() => expect(existsSync(directory)).toBe(false));
    expect(run.outcomes).toEqual([]);
  });

  it("has its errored state stored by a worker that was running all along, as soon as it can be, and before its log", async () => {
    const bench = await startBench();
    const gate = bench.gate();
    const { child } = bench.workerProcess();
    const run = await bench.offer(await bench.planned(await bench.stack(gate.files)));
    const { directory } = await gate.reached();
    await bench.worker("other", { leaseMs: 200 });
    const beats = timesAsked(run, "heartbeat");
    await eventually(() => expect(timesAsked(run, "heartbeat")).toBeGreaterThan(beats + 10));
    expect(existsSync(directory)).toBe(true);
    bench.states.failWrites = true;
    run.failing = ["errored-state"];
    child.kill("SIGKILL");
    expect(await bench.outcomeOf(run)).toMatchObject({ kind: "apply-unknown", unsaved: expect.anything() });
    expect([await bench.stored("errored-state"), await bench.artifacts.readLog(run.id)]).toEqual([[], undefined]);
    run.failing = [];
    await eventually(async () => expect(String(await bench.artifacts.readErroredState(run.id))).toContain('"first"'));
    await eventually(async () => expect(await bench.artifacts.readLog(run.id)).toBeDefined());
    await eventually(() => expect(existsSync(directory)).toBe(false));
  });

  it("before the start does not keep another attempt from the plan's path", async () => {
    const bench = await startBench();
    const { child } = bench.workerProcess();
    const job = await bench.planned(await bench.stack(SIMPLE));
    const first = await bench.offer(job, { failing: ["start"] });
    await eventually(() => expect(timesAsked(first, "start")).toBeGreaterThan(0));
    await bench.worker("next", { leaseMs: 600_000 });
    const second = await bench.offer(job);
    await eventually(() => expect(timesAsked(second, "heartbeat")).toBeGreaterThan(5));
    expect(timesAsked(second, "start")).toBe(0);
    child.kill("SIGKILL");
    expect(await bench.outcomeOf(second)).toMatchObject({ kind: "applied" });
  });
});

describe("a plan that is under way", () => {
  /** Its backend never answers. */
  async function stuckPlan(bench: Bench, timeoutMs = 100_000) {
    const backend = createServer().listen(0, "127.0.0.1");
    await once(backend, "listening");
    onTestFinished(() => void backend.close());
    const reached = once(backend, "request");
    const address = `http://127.0.0.1:${(backend.address() as AddressInfo).port}`;
    const stack = await bench.stack(SIMPLE, { backend: { address, retry_max: 0 }, timeoutMs });
    const run = await bench.offer({ kind: "plan", stack, preview: false });
    return { run, reached, release: () => backend.close().closeAllConnections() };
  }

  it("is handed back by a drain", async () => {
    const bench = await startBench();
    const worker = await bench.worker();
    const { run, reached, release } = await stuckPlan(bench);
    await reached;
    const drained = worker.drain();
    release();
    await drained;
    expect(run.outcomes).toMatchObject([{ kind: "retry", problem: { summary: expect.stringContaining("stopping") } }]);
  });

  it("fails at its timeout", async () => {
    const bench = await startBench();
    await bench.worker();
    const { run } = await stuckPlan(bench, 1);
    expect(await bench.outcomeOf(run)).toMatchObject({
      kind: "failed",
      problems: [{ summary: expect.stringContaining("`timeout`") }],
    });
  });
});

it("ends a job whose claim gets no answer, and goes on to the next", async () => {
  const bench = await startBench();
  await bench.worker("worker", { leaseMs: 200 });
  const stack = await bench.stack({ "planlock.yml": "version: 1", ...SIMPLE });
  const request = { code: stack.code, added: ["app"], held: [], landed: null, lists: [], limits: DEFAULT_LIMITS };
  const unclaimed = await bench.offer({ kind: "discover", request }, { failing: ["claim"] });
  await eventually(() => expect(bench.processLog.join()).toContain("could not be claimed"));
  expect(unclaimed.requests).toHaveLength(CLAIM_TRIES);
  expect(await bench.run({ kind: "discover", request })).toMatchObject({
    kind: "discovered",
    discovery: { known: ["app"] },
  });
});

it("asks for another attempt when git is unreachable", async () => {
  const bench = await startBench();
  await bench.worker();
  const stack = await bench.stack(SIMPLE);
  bench.remote.cloneUrl += "-gone";
  expect(await bench.run({ kind: "plan", stack, preview: false })).toMatchObject({ kind: "retry" });
});

it("asks for another attempt when the bundle cannot be stored", async () => {
  const bench = await startBench();
  await bench.worker("worker", { leaseMs: 200 });
  const job = { kind: "plan", stack: await bench.stack(SIMPLE), preview: false, given: {} } as const;
  expect(await bench.run(job, { failing: ["bundle"] })).toMatchObject({
    kind: "retry",
    problem: { remedy: expect.stringContaining("database is up") },
  });
  expect(bench.processLog.join()).toMatch(/Storage cannot be used \(status 503\)\. The database is full/);
  expect(await bench.stored("bundle")).toEqual([]);
});

it("says at start that its token is rejected or Vault is not set up, and leaves its pool to others", async () => {
  const bench = await startBench();
  await bench.configure({ secrets: { db: { ref: "vault:secret/data/db#password", repos: ["acme/*"] } } });
  await bench.worker("worker", { token: newWorkerToken("default") });
  expect(bench.processLog.join()).toMatch(/`db` is in Vault.*`VAULT_ADDR` is not set/);
  expect(bench.processLog.join()).toMatch(/rejected this worker's token.*does not know.*PLANLOCK_WORKER_TOKEN/);
  expect(bench.processLog.join()).not.toContain("is taking runs");
  await bench.worker("other", {}, "other");
  await eventually(async () =>
    expect(await poolsWithoutWorker(bench.redis, ["default", "other"])).toEqual(["default"]),
  );
});

it("takes runs as soon as a server accepts its token", async () => {
  const bench = await startBench();
  const token = newWorkerToken("default");
  await bench.worker("worker", { token });
  const stack = await bench.stack(SIMPLE, { env: { KEY: "nonesuch" } });
  const run = await bench.offer({ kind: "plan", stack, preview: true, given: {} });
  expect(await poolsWithoutWorker(bench.redis, ["default"])).toEqual(["default"]);
  bench.server.tokens.add(token.text);
  expect(await bench.outcomeOf(run)).toMatchObject({ problems: [{ summary: expect.stringContaining("`nonesuch`") }] });
  await eventually(async () => expect(await poolsWithoutWorker(bench.redis, ["default"])).toEqual([]));
});

it("hands back the ticket whose claim shows that its token is no longer accepted", async () => {
  const bench = await startBench();
  const token = bench.server.newToken();
  // With this lease, no greeting and no stalled job comes in time.
  await bench.worker("worker", { token, leaseMs: 3_600_000 });
  bench.server.tokens.delete(token.text);
  const stack = await bench.stack(SIMPLE, { env: { KEY: "nonesuch" } });
  const run = await bench.offer({ kind: "plan", stack, preview: true, given: {} });
  await eventually(() => expect(bench.processLog.join()).toContain("rejected this worker's token"));
  await bench.worker("other");
  expect(await bench.outcomeOf(run)).toMatchObject({ kind: "failed" });
});

it("refuses to start for another pool than its token's", async () => {
  const bench = await startBench();
  await expect(bench.worker("worker", { token: bench.server.newToken("readers") }, "writers")).rejects.toMatchObject({
    problems: [{ summary: expect.stringMatching(/`readers`.*`writers`/), remedy: expect.stringContaining("--pool") }],
  });
});

it("refuses to start on a bad operator's file or data directory", async () => {
  const bench = await startBench();
  const file = join(bench.root, "bad.yml");
  await writeFile(file, "sandbox: maybe\n");
  await expect(bench.worker("worker", { operatorFile: file })).rejects.toMatchObject({ problems: [{ file, line: 1 }] });
  await expect(bench.worker("worker", { dataDir: file })).rejects.toBeInstanceOf(SettingsRefused);
});
