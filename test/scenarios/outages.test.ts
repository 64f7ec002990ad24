import { expect, test } from "vitest";
import { QUEUE_PREFIX } from "../../src/protocol/queue/connection.ts";
import {
  answer,
  answersTo,
  approved,
  checks,
  createApplyGate,
  newRepository,
  planGate,
  reconciled,
  summary,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation({
  env: { PLANLOCK_LEASE_SECONDS: "3", PLANLOCK_SWEEP_SECONDS: "2", PLANLOCK_GITHUB_TIMEOUT_SECONDS: "1.5" },
});

async function goesThrough(e) {
  const applyGate = await createApplyGate("once");
  applyGate.open();
  const pull = await e.open(e.stack("a", applyGate.code));
  await approved(pull);
  await summary(pull, "Ready to apply");
  const comment = await pull.comment("author", "/apply");
  expect(await answer(pull, comment)).toContain("Applied 1 stack");
  await checks(pull, "success", "success");
  await reconciled(it, e.repo, pull);
  expect([applyGate.entries(), pull.comments().length]).toEqual([1, 3]);
  return pull;
}

/** Fails the first `times` requests of each kind. */
function failFirst(times, applies, fault) {
  const seen = new Map();
  it.github.fault = (request) => {
    const key = `${request.method} ${request.route}`;
    if (!applies(request)) return undefined;
    seen.set(key, (seen.get(key) ?? 0) + 1);
    return seen.get(key) <= times ? fault : undefined;
  };
  return seen;
}

const isWrite = ({ method, route }) => method !== "GET" && route.startsWith("/repos/");

test("writes that land and then answer 502 or hang are not repeated", async () => {
  for (const fault of [
    { status: 502, afterEffect: true },
    { hang: true, afterEffect: true },
  ]) {
    const seen = failFirst(1, isWrite, fault);
    await goesThrough(await newRepository(it));
    expect(seen.size).toBe(5);
  }
});

test("a 5xx from the API or from git is outlasted", async () => {
  const seen = failFirst(
    1,
    ({ route }) => ["git", "/graphql"].includes(route) || /access_tokens|reviews|\{pull_number\}$/.test(route),
    { status: 503 },
  );
  await goesThrough(await newRepository(it));
  expect([...seen.keys()]).toEqual(expect.arrayContaining(["GET git", "POST /graphql"]));
});

test.each([403, 429])(
  "after a %i with retry-after, nothing is asked of that installation until then",
  async (status) => {
    const e = await newRepository(it);
    failFirst(1, ({ method, route }) => method === "POST" && route.endsWith("/comments"), {
      status,
      headers: { "retry-after": "3" },
      body: { message: "You have exceeded a secondary rate limit" },
    });
    await goesThrough(e);
    const refusedAt = it.github.traffic.find(({ injected }) => injected).at;
    // Requests that were already on their way are let off.
    const early = it.github.traffic.filter(
      ({ at, route }) => route.startsWith("/repos/") && at > refusedAt + 750 && at < refusedAt + 3000,
    );
    expect(early).toEqual([]);
  },
);

test("tokens that expire in mid-apply are replaced", async () => {
  const e = await newRepository(it);
  const applyGate = await createApplyGate("slow");
  const pull = await e.open({
    ...e.stack("a", applyGate.code),
    ...e.stack("b", value("x", 1)),
    "planlock.yml": "stacks: [{path: b, depends_on: [a]}]\n",
  });
  await approved(pull);
  const comment = await pull.comment("author", "/apply");
  await applyGate.entered();
  it.github.expireTokens();
  applyGate.open();
  expect(await answer(pull, comment)).toContain("Applied 2 stacks");
  await checks(pull, "success", "success");
  expect(it.github.traffic.some(({ status }) => status === 401)).toBe(true);
});

test("no apply starts until its hold is on GitHub", async () => {
  const e = await newRepository(it);
  const pull = await e.open(e.stack("a", value("x", 1)));
  await approved(pull);
  await summary(pull, "Ready to apply");
  const seen = failFirst(Infinity, ({ method, route }) => method === "PATCH" && route.includes("/comments/"), {
    status: 500,
  });
  const comment = await pull.comment("author", "/apply");
  await until("the edit has failed three times", () => [...seen.values()][0] >= 3);
  expect((await e.audit()).map(({ kind }) => kind)).not.toContain("apply-started");
  it.github.fault = undefined;
  expect(await answer(pull, comment)).toContain("Applied 1 stack");
});

test("with every webhook lost, the sweep ends in the same result", async () => {
  it.github.delivery = () => "drop";
  const pull = await goesThrough(await newRepository(it));
  await pull.merge();
  expect(await summary(pull, "Planlock: Merged\n")).toContain("✅ Applied");
});

test("webhooks in reverse order end in the same result", async () => {
  const e = await newRepository(it);
  const pull = await e.open(e.stack("a", value("x", 1)));
  await checks(pull, "success", "action_required");
  it.github.delivery = () => "hold";
  await pull.review("reviewer", "APPROVED");
  const comment = await pull.comment("author", "/apply");
  await pull.editTitle("Renamed");
  await it.github.releaseWebhooks({ reverse: true });
  await checks(pull, "success", "success");
  await answer(pull, comment);
  expect([e.deployed("a"), answersTo(pull, comment).length]).toEqual([{ x: 1 }, 1]);
});

test.each(["deliver", "drop"])(
  "closing with most of 100 plans queued drops them and holds nothing (close event: %s)",
  async (fate) => {
    const e = await newRepository(it);
    const gate = await planGate();
    const pull = await e.open(
      Object.assign({}, ...Array.from({ length: 100 }, (_, index) => e.stack(`s${index}`, gate.code, value("x", 1)))),
    );
    await gate.reached(2);
    it.github.delivery = () => fate;
    await pull.close();
    gate.open();
    await summary(pull, "Planlock: Closed\n");
    await checks(pull, "cancelled", "cancelled");
    await until("the queue is empty", async () => (await it.redis.keys(`${QUEUE_PREFIX}:*:run-*`)).length === 0);
    expect((await e.audit()).filter(({ kind }) => kind === "planned").length).toBeLessThanOrEqual(2);
    expect((await it.store.records.repoRecord(e.repo.id)).states).toEqual({});
    const record = it.database.sql.selectFrom("records").where("key", "=", `${e.repo.id}:pull:${pull.number}`);
    expect((await record.select("ended_at").executeTakeFirst()).ended_at).toBeGreaterThan(0);
  },
);

/** An apply whose start cannot be marked in the comment, as GitHub answers every edit with `status`. */
async function startsWhileEditsFail(status) {
  const e = await newRepository(it);
  const applyGate = await createApplyGate("once");
  applyGate.open();
  const pull = await e.open(e.stack("a", applyGate.code));
  await approved(pull);
  await summary(pull, "Ready to apply");
  const subject = { kind: "pull", repositoryId: e.repo.id, number: pull.number };
  const apply = async () => (await it.store.records.record(subject)).runs.find(({ task }) => task.kind === "apply");
  await it.workers[0].end();
  const comment = await pull.comment("author", "/apply");
  await until("the apply is queued", apply);
  await reconciled(it, e.repo, pull);
  it.github.fault = ({ method, route }) => method === "PATCH" && route.includes("/comments/") && { status };
  await it.workers[0].start();
  return { pull, comment, applyGate, subject, apply };
}

test("an apply starts although GitHub refuses to edit the comment", async () => {
  const { pull, comment, applyGate } = await startsWhileEditsFail(403);
  await until("the apply has run", () => applyGate.entries() === 1);
  it.github.fault = undefined;
  expect(await answer(pull, comment)).toContain("Applied 1 stack");
});

test("an apply whose start was held up for over a minute fails without changing anything", async () => {
  const { pull, comment, applyGate, subject, apply } = await startsWhileEditsFail(500);
  await until("the start is stored", async () => (await apply()).phase === "started");
  await it.store.records.transact(subject, ({ record, repoRecord }) => {
    const runs = record.runs.map((run) => ({ ...run, startedAt: run.startedAt - 61_000 }));
    return { record: { ...record, runs }, repoRecord, audit: [] };
  });
  await until("the worker has given up", async () => (await apply()) === undefined);
  it.github.fault = undefined;
  expect([await answer(pull, comment), applyGate.entries()]).toEqual([
    expect.stringContaining("nothing was changed"),
    0,
  ]);
});
