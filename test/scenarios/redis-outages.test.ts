import { expect, test } from "vitest";
import { QUEUE_PREFIX } from "../../src/protocol/queue/connection.ts";
import { MERGES_LANE } from "../../src/protocol/queue/pools.ts";
import { FENCE_KEYS } from "../../src/server/upgrade/fence.ts";
import { signIn } from "../support/console.mjs";
import {
  answer,
  approved,
  checks,
  command,
  conclusions,
  createApplyGate,
  everythingSent,
  merged,
  newRepository,
  planGate,
  planIdOf,
  reconciled,
  summary,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

/** No test lasts as long as a lease or a sweep's period, so neither can be what makes the work resume. */
const it = useInstallation({
  concurrency: 1,
  console: true,
  env: { PLANLOCK_LEASE_SECONDS: "600", PLANLOCK_SWEEP_SECONDS: "600" },
});

const readiness = () => fetch(`${it.urls[0]}/readyz`).then(async (reply) => `${reply.status} ${await reply.text()}`);
const tickets = async (pool) =>
  (await it.redis.keys(`${QUEUE_PREFIX}:runs-${pool}:run-*`)).filter((key) => !key.endsWith(":lock")).length;

/** All that Redis may hold. */
const KEYS = {
  queues: new RegExp(`^${QUEUE_PREFIX}:`),
  "workers' notes": /^planlock:(served:|capacity:|worker:|workers$|refused-result:)/,
  "where the database is": /^planlock:database$/,
  "the copy of the worker tokens' rows": /^planlock:worker-tokens$/,
  "copies of applies' starts": /^planlock:started:/,
  "live logs": /^planlock:live-log:/,
  "rate budgets": /^planlock:(writes|budget):/,
};

async function otherKeys() {
  const isKnown = (key) => FENCE_KEYS.includes(key) || Object.values(KEYS).some((pattern) => pattern.test(key));
  return (await it.redis.keys("*")).filter((key) => !isKnown(key));
}

test("Redis wiped at each step of a pull request: it goes on, its approved plans are applied once, and no record is missing", async () => {
  const e = await newRepository(it);
  const [gate, applyGate] = [await planGate(), await createApplyGate("slow")];
  const wipe = async () => {
    expect(await otherKeys()).toEqual([]);
    await it.redis.flushall();
  };
  // The worker is blocked on its queue.
  await wipe();
  const pull = await e.open({ ...e.stack("a", gate.code, applyGate.code), ...e.stack("b", gate.code, value("x", 1)) });
  await gate.reached();
  await until("one plan is active and one is queued", async () => (await tickets("default")) === 2);
  await wipe();
  await reconciled(it, e.repo, pull);
  await wipe();
  gate.open();
  await approved(pull);
  await summary(pull, "2 stacks ready to apply");
  const plans: string[] = ["a", "b"].map((stack) => planIdOf(pull, stack));

  await wipe();
  const comment = await pull.comment("author", "/apply");
  await applyGate.entered();
  const { runId } = (await e.audit()).findLast(({ kind }) => kind === "apply-started");
  const viewer = await signIn(it, "author");
  const log = () => viewer.json(`/repos/${e.fullName}/runs/${runId}/log?from=0`);
  await until("the live log has begun", async () => (await log()).text.includes("Provisioning"));
  await wipe();
  expect(await log()).toMatchObject({ whole: false, next: expect.any(Number) });
  applyGate.open();
  expect(await answer(pull, comment)).toContain("Applied 2 stacks");
  await checks(pull, "success", "success");
  await wipe();
  expect(await merged(pull)).not.toContain("stays held");

  expect(await log()).toMatchObject({ whole: true, text: expect.stringMatching(/Provisioning[^]*Result: applied/) });
  const audit = await e.audit();
  const plansIn = (wanted) => audit.flatMap(({ kind, planId }) => (kind === wanted ? planId : [])).toSorted();
  expect(["planned", "apply-started", "applied"].map(plansIn)).toEqual(Array(3).fill(plans.map(String).toSorted()));
  expect([applyGate.entries(), (await it.cli(["audit", "verify", e.fullName])).exitCode]).toEqual([1, 0]);
  expect(everythingSent(it)).not.toContain("has no worker");
  await reconciled(it, e.repo, pull);
  expect(await otherKeys()).toEqual([]);
});

test("a wipe loses neither a drift check's run nor a merge's, and a pool with no worker is still reported", async () => {
  const [e, scheduled] = [await newRepository(it), await newRepository(it)];
  await checks(await e.open(e.stack("a", value("x", 1))), "success", "action_required");
  const waiting = () => it.store.activity.runs(Date.now());
  const allAreQueued = async () => (await tickets(MERGES_LANE)) === 1 && (await tickets("default")) >= 2;
  it.workers[0].signal("SIGSTOP");
  try {
    await e.repo.commit("main", { "notes.txt": "unrelated\n" });
    await scheduled.repo.commit("main", { "planlock.yml": 'drift: "0 6 1 1 *"\n' });
    const pull = await (await newRepository(it)).open({ "notes.txt": "none\n" });
    const kinds = async () => new Set((await waiting()).map(({ subject }) => subject.kind)).size;
    await until("each kind of subject has a run queued", async () => (await kinds()) === 3 && allAreQueued());
    await it.redis.flushall();
    await until("all are queued again", allAreQueued);
    await summary(pull, "has no worker");
  } finally {
    it.workers[0].signal("SIGCONT");
  }
  await until("no run is left", async () => (await waiting()).length === 0);
});

const OUTAGES = {
  killed: ["does not answer", () => it.killRedis(), () => it.restartRedis()],
  hung: ["does not answer", () => it.signalRedis("SIGSTOP"), () => it.signalRedis("SIGCONT")],
  full: ["is full", () => it.redis.config("SET", "maxmemory", 1), () => it.redis.config("SET", "maxmemory", 0)],
};

test.each(Object.keys(OUTAGES))(
  "with Redis %s, webhooks and results are stored and a green check is withdrawn, and queued runs follow when it is back",
  async (how) => {
    const [reason, begin, end] = OUTAGES[how];
    const e = await newRepository(it);
    const applyGate = await createApplyGate("slow");
    const pull = await e.open(e.stack("a", applyGate.code));
    await approved(pull);
    const comment = await pull.comment("author", "/apply");
    await applyGate.entered();
    const from = it.servers[0].output.length;
    await begin();
    try {
      await until("the server says so", async () =>
        (await readiness()).includes(`200 ok\nQueued runs wait. Redis ${reason}`),
      );
      applyGate.open();
      expect(await answer(pull, comment)).toContain("Applied 1 stack");
      await checks(pull, "success", "success");
      await e.repo.commit("main", { "a/y.tf": value("y", 1) });
      await until("the green check is withdrawn", () => conclusions(pull.checks())[1] !== "success");
      expect(await command(pull, "author", "/planlock help")).toContain("Planlock's commands");
    } finally {
      await end();
    }
    await checks(pull, "success", "action_required");
    await until("the server says so", async () => (await readiness()) === "200 ok\n");
    const logged = it.servers[0].output.slice(from);
    expect([applyGate.entries(), /could not be stored|reconcile failed.*Redis/.test(logged)]).toEqual([1, false]);
    expect(everythingSent(it)).not.toContain("has no worker");
  },
);
