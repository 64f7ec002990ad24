import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { newWorkerToken } from "../../src/config/environment/worker-token.ts";
import { liveWorkers } from "../../src/protocol/queue/workers.ts";
import { Program } from "../support/installation.mjs";
import { scrape } from "../support/metrics.mjs";
import {
  answer,
  approved,
  checks,
  createApplyGate,
  newRepository,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

const TOKEN = "for-prometheus";
const installation = useInstallation({
  servers: 2,
  workers: 0,
  database: "own-postgres",
  rateLimits: {},
  env: { PLANLOCK_METRICS_TOKEN: TOKEN },
});

const scrapes = () => Promise.all(installation.urls.map((url) => scrape(url, TOKEN)));
const total = async (series) => (await scrapes()).reduce((sum, each) => sum + (each[series] ?? 0), 0);
const logLines = (programs) =>
  programs.flatMap(({ output }) => output.split("\n").slice(0, -1)).map((line) => JSON.parse(line));

/** Every server must say so. */
async function shows(expected) {
  let seen;
  await until(
    () => `the metrics show ${JSON.stringify(expected)}, and not ${JSON.stringify(seen)}`,
    async () => {
      seen = (await scrapes()).map((each) => Object.keys(expected).map((series) => each[series]));
      return seen.every((values) => values.join() === Object.values(expected).join());
    },
  );
}

test("metrics and logs follow a pull request from the queue to an orphaned hold, across two servers", async () => {
  const { redis, servers, workers } = installation;
  const { stack, open, fullName } = await newRepository(installation);
  const applyGate = await createApplyGate("gate");
  const pull = await open(stack("app", applyGate.code, value("setting", "an-attribute-value")));

  await shows({
    'planlock_queue_depth{pool="default",kind="discover"}': 1,
    'planlock_workers{pool="default",standing="serving"}': 0,
    'planlock_blockers{code="no-worker"}': 1,
  });
  expect((await scrapes())[1]['planlock_queue_age_seconds{pool="default",kind="discover"}']).toBeGreaterThan(0);

  await installation.addWorker();
  await checks(pull, "success", "action_required");
  await shows({
    'planlock_queue_depth{pool="default",kind="discover"}': 0,
    'planlock_queue_age_seconds{pool="default",kind="discover"}': 0,
    'planlock_worker_slots{pool="default"}': 2,
    'planlock_blockers{code="no-worker"}': undefined,
    'planlock_blockers{code="needs-approval"}': 1,
    planlock_open_pull_requests: 1,
  });

  await approved(pull);
  const comment = await pull.comment("author", "/apply");
  await applyGate.entered();
  await shows({ 'planlock_runs_running{pool="default",kind="apply"}': 1, 'planlock_holds{status="held"}': 1 });
  const stopped = workers[0].end();
  await shows({
    'planlock_workers{pool="default",standing="draining"}': 1,
    'planlock_worker_slots{pool="default"}': 0,
  });
  expect(await liveWorkers(redis)).toMatchObject([
    { pool: "default", busy: 1, concurrency: 2, binaries: expect.arrayContaining(["git", "tofu"]) },
  ]);
  applyGate.open();
  await Promise.all([answer(pull, comment), stopped]);
  expect(await liveWorkers(redis)).toEqual([]);

  await pull.close();
  await shows({ 'planlock_holds{status="orphaned"}': 1, planlock_open_pull_requests: 0 });
  expect(await total('planlock_runs_total{pool="default",kind="plan",outcome="planned"}')).toBe(1);
  expect(await total('planlock_runs_total{pool="default",kind="apply",outcome="applied"}')).toBe(1);
  expect(await total('planlock_run_duration_seconds_count{pool="default",kind="apply"}')).toBe(1);
  expect(await total('planlock_run_duration_seconds_sum{pool="default",kind="apply"}')).toBeGreaterThan(0);
  expect(await total('planlock_run_wait_seconds_count{pool="default",kind="apply"}')).toBe(1);
  expect(await total('planlock_webhooks_total{result="accepted"}')).toBeGreaterThanOrEqual(4);
  const series = (await scrapes()).flatMap((each) => Object.entries(each));
  const remaining = series.filter(([name]) => /^planlock_github_rate_limit_remaining.*"core"/.test(name));
  expect(Math.min(...remaining.map(([, left]) => left))).toSatisfy((left) => left > 4500 && left < 5000);
  expect(JSON.stringify(series)).not.toMatch(/acme|infra/);

  const lines = logLines([...servers, ...workers]);
  const about = lines.filter((line) => line.runId !== undefined || line.subject?.includes(":pull:"));
  for (const line of about) expect(line).toMatchObject({ repository: fullName, pull: pull.number });
  const { runId } = lines.find(({ msg }) => msg === "apply-started");
  expect(
    about
      .filter((line) => line.runId === runId)
      .map(({ name, msg, stackId }) => `${name}: ${msg} ${stackId}`)
      .toSorted(),
  ).toEqual([
    "server: applied app",
    "server: apply-started app",
    "worker: Run claimed. app",
    "worker: Run finished. app",
  ]);
  for (const secret of ["an-attribute-value", TOKEN, installation.shared.PLANLOCK_KEY, "ghs_"])
    expect(installation.output()).not.toContain(secret);
});

test("a worker of an earlier release is counted as outdated, and one with the wrong key as rejected", async () => {
  const released = { v: 1, id: "released", name: "host:1", pool: "default", standing: "serving", concurrency: 3 };
  const record = {
    ...released,
    busy: 0,
    sandbox: "none",
    version: "0.1.0",
    binaries: [],
    storage: "Redis",
    startedAt: 0,
  };
  await installation.redis.set("planlock:worker:released", JSON.stringify(record), "PX", 60_000);
  await installation.redis.sadd("planlock:workers", "released");
  const env = { ...installation.workers[0].env, PLANLOCK_WORKER_TOKEN: newWorkerToken("prod").text };
  installation.workers.push(new Program(["worker", "--pool", "prod"], env, "accept its token"));
  await installation.workers.at(-1).start();
  await shows({
    'planlock_workers{pool="default",standing="outdated"}': 1,
    'planlock_worker_slots{pool="default"}': 0,
    'planlock_workers{pool="prod",standing="rejected"}': 1,
    'planlock_worker_slots{pool="prod"}': 0,
  });
});

test("a server that cannot start says why in its log", async () => {
  const { stdout, exitCode } = await installation.cli(["server"], installation.servers[0].env);
  expect([exitCode, JSON.parse(stdout)]).toMatchObject([
    1,
    { level: 60, msg: expect.stringContaining("cannot listen") },
  ]);
});

test("the manual lists every metric, and names no other", async () => {
  const response = await fetch(`${installation.urls[0]}/metrics`, { headers: { authorization: `Bearer ${TOKEN}` } });
  const served = [...(await response.text()).matchAll(/^# TYPE (planlock_\w+)/gm)].map(([, name]) => name);
  const named = readFileSync("docs/guides/monitoring.md", "utf8").match(/\bplanlock_[a-z_]+/g);
  expect(new Set(named.map((name) => name.replace(/_bucket$/, "")))).toEqual(new Set(served));
});

test("a scrape needs the token, and leaves out what a store that is away would have said", async () => {
  await expect(scrape(installation.urls[0])).rejects.toThrow("401");
  await expect(scrape(installation.urls[0], "another")).rejects.toThrow("401");
  expect((await scrapes())[0].planlock_database_size_bytes).toBeGreaterThan(1_000_000);
  const stores = (database, redis) =>
    shows({
      planlock_database_up: database,
      'planlock_holds{status="orphaned"}': database ? 1 : undefined,
      planlock_redis_up: redis,
      'planlock_worker_slots{pool="default"}': redis ? 0 : undefined,
    });
  installation.killRedis();
  await stores(1, 0);
  await installation.restartRedis();
  await installation.postgres.kill();
  await installation.servers[1].end("SIGKILL");
  await installation.servers[1].start();
  await stores(0, 1);
  await installation.postgres.start();
  await stores(1, 1);
});
