import { beforeEach, expect, test } from "vitest";
import { QUEUE_PREFIX } from "../../src/protocol/queue/connection.ts";
import {
  answer,
  answersTo,
  applied,
  approved,
  checks,
  conclusions,
  newRepository,
  planGate,
  reconciled,
  requests,
  statuses,
  until,
  useInstallation,
  value,
  writes,
} from "../support/scenario.ts";

/**
 * The lease is so long that no timer has a part in these. Each test starts with Planlock's whole budget, and all of them
 * fall in one of GitHub's minutes.
 */
const it = useInstallation({
  rateLimits: { perMinute: 6 * 80 },
  concurrency: 1,
  env: { PLANLOCK_LEASE_SECONDS: "600" },
});

beforeEach(async () => {
  for (const key of await it.redis.keys("planlock:writes:*")) await it.redis.del(key);
});

async function runsOf(e, pull) {
  return (await it.store.records.record({ kind: "pull", repositoryId: e.repo.id, number: pull.number })).runs;
}

function queued(e, pull, kind) {
  return until(`a ${kind} is queued`, async () => {
    const run = (await runsOf(e, pull)).find(({ task }) => task.kind === kind);
    return run && (await it.redis.exists(`${QUEUE_PREFIX}:runs-default:run-${run.id}`)) === 1;
  });
}

async function spendTokens() {
  const [key] = await it.redis.keys("planlock:writes:*");
  const spent = Array.from({ length: 64 }, (_, index) => `spent-${index}`);
  await it.redis.zadd(key, ...spent.flatMap((token) => [Date.now() + 600_000, token]));
  return () => it.redis.zrem(key, ...spent);
}

test("plans cost six writes and one token, however many passes look at their progress", async () => {
  const e = await newRepository(it);
  const gates = [await planGate(), await planGate(), await planGate()];
  const pull = await e.open(
    Object.assign({}, ...gates.map((gate, index) => e.stack(`s${index}`, gate.code, value("x", 1)))),
  );
  for (const gate of gates) {
    await gate.reached();
    await reconciled(it, e.repo, pull);
    gate.open();
  }
  await checks(pull, "success", "action_required");
  await reconciled(it, e.repo, pull);
  expect(Object.keys(statuses(pull))).toEqual(["s0", "s1", "s2"]);
  // A replica that lacks the commit refuses a check, which is then written again.
  expect(writes(it).filter(({ status }) => status !== 422)).toHaveLength(6);
  expect(it.github.traffic.filter(({ requestBody }) => requestBody?.repository_ids)).toHaveLength(1);
});

test("a pull request with nothing to plan costs no look at its reviews", async () => {
  const pull = await (await newRepository(it)).open({ "notes.txt": "none\n" });
  await checks(pull, "success", "success");
  const routes = requests(it)
    .map(({ route }) => route)
    .join("\n");
  expect([/\{pull_number\}$/m.test(routes), /graphql|reviews/.test(routes)]).toEqual([true, false]);
});

test("the first failure is shown while other plans are still out", async () => {
  const e = await newRepository(it);
  const gate = await planGate();
  const pull = await e.open({ ...e.stack("a", 'output "x" { value = var.missing }'), ...e.stack("b", gate.code) });
  await gate.reached();
  await reconciled(it, e.repo, pull);
  expect(statuses(pull).a).toMatch(/failed/i);
  gate.open();
  await until("the plans are done", () => conclusions(pull.checks())[0] === "failure");
});

test("an apply and a small pull request go ahead of a large one's queued plans", async () => {
  const e = await newRepository(it);
  const ready = await e.open(e.stack("ready", value("x", 1)));
  await approved(ready);
  const first = await planGate();
  const large = await e.open({
    ...e.stack("l1", first.code),
    ...e.stack("l2", value("x", 1)),
    ...e.stack("l3", value("x", 1)),
  });
  await first.reached();
  const from = it.workers[0].output.length;
  const small = await e.open(e.stack("small", value("x", 1)));
  const comment = await ready.comment("author", "/apply");
  await Promise.all([queued(e, small, "discover"), queued(e, ready, "apply")]);
  first.open();
  await checks(large, "success", "action_required");
  expect(await answer(ready, comment)).toContain("Applied 1 stack");
  const order = it.workers[0].output
    .slice(from)
    .split("\n")
    .filter((line) => line.includes("Run claimed."))
    .map((line) => JSON.parse(line))
    .map(({ job, stack }) => stack ?? job);
  expect(order).toEqual(["ready", "discover", "small", "l2", "l3"]);
});

test("with no token left an answer waits, and a green check is withdrawn all the same", async () => {
  const e = await newRepository(it);
  const pull = await e.open(e.stack("a", value("x", 1)));
  await applied(pull);
  await reconciled(it, e.repo, pull);
  const release = await spendTokens();
  const before = writes(it).length;
  const comment = await pull.comment("author", "/planlock help");
  await reconciled(it, e.repo, pull);
  expect([writes(it).length, answersTo(pull, comment)]).toEqual([before, []]);

  await pull.comment("maintainer", "/unlock a");
  await until("the green check is withdrawn", () => conclusions(pull.checks())[1] !== "success");
  await release();
  await reconciled(it, e.repo, pull);
  expect(answersTo(pull, comment)).toHaveLength(1);
});

test("a head that was pushed while no token was left never gets the green check of the one before it", async () => {
  const e = await newRepository(it);
  const pull = await e.open({ "notes.txt": "none\n" });
  await checks(pull, "success", "success");
  await reconciled(it, e.repo, pull);
  const [gate, release] = [await planGate(), await spendTokens()];
  it.workers[0].signal("SIGSTOP");
  await e.repo.commit("main", { "planlock.yml": "max_destroy: 1\n" });
  await reconciled(it, e.repo, pull);
  await pull.push(e.stack("a", gate.code));
  await reconciled(it, e.repo, pull);
  it.workers[0].signal("SIGCONT");
  await gate.reached();

  await e.repo.commit("main", { "planlock.yml": "max_destroy: 2\n" });
  await reconciled(it, e.repo, pull);
  expect(e.repo.checkRuns(pull.head).map(({ conclusion }) => conclusion)).toEqual([null, null]);
  await release();
  gate.open();
});
