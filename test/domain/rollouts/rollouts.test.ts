import { expect, test } from "vitest";
import { rolloutTimes } from "../../../src/domain/subjects/timers.ts";
import { checks, SimulatedRepository, reasons } from "../layers/simulated-repository.ts";
import { TTL_MS } from "../model/layouts.ts";

const BAKE_MS = 600_000;
const probes = [{ url: "u" }];
const codes = (blockers) => [...new Set(blockers.map(({ code }) => code))];
const results = ({ steps }) => steps.map(({ result }) => result.blockers?.[0].code ?? result.kind);
const TARGETS = { "web@eu": {}, "web@us": {}, "web@za": {} };

/** `web@eu` is the canary. */
function rollout({ manual = false, more = {} } = {}) {
  const e = new SimulatedRepository({});
  const rest = { probes, wave: { index: 1, name: "rest", bakeMs: 0, manual } };
  const canary = { probes, wave: { index: 0, name: "canary", bakeMs: BAKE_MS, manual: false } };
  e.world.rules = { "web@eu": canary, "web@us": rest, "web@za": rest };
  e.world.roles.boss = "admin";
  const pull = e.open({ ...TARGETS, ...more });
  const wait = (ms) => ((e.world.now += ms), e.settle());
  const start = () => (e.approve(pull), e.comment(pull, "/apply"));
  return { e, pull, wait, start };
}

/** Rules change only with the default branch. */
function moveMain(e) {
  e.world.tips.main = e.world.commit(e.world.commits.get(e.world.tips.main));
  e.settle();
}

test("one `/apply` takes the waves in turn, with probes after the apply and at the end of the bake", () => {
  const { e, pull, wait, start } = rollout();
  const id = start();
  wait(0);
  const context = { record: e.pullRecords.get(pull), repoRecord: e.repoRecord, now: e.world.now };
  expect(rolloutTimes(context, pull.assessment).times).toEqual([e.world.now + BAKE_MS]);
  wait(BAKE_MS - 1);
  expect([e.starts, e.probed, checks(pull)]).toEqual([["web@eu"], ["web@eu"], ["success", "pending"]]);
  wait(1);
  expect(e.probed).toEqual(["web@eu", "web@eu", "web@us", "web@za"]);
  expect([results(pull.answers[id]), checks(pull)[1]]).toEqual([Array(3).fill("applied"), "success"]);
});

test("naming a later wave gets around neither the earlier one nor its bake", () => {
  const { e, pull, wait } = rollout();
  expect(codes(e.apply(pull, "/apply web@us").blockers)).toEqual(["out-of-order"]);
  e.apply(pull, "/apply web@eu");
  e.apply(pull, "/apply web@us");
  expect(e.starts).toEqual(["web@eu"]);
  wait(BAKE_MS);
  expect(e.starts).toEqual(["web@eu", "web@us"]);
});

test.each(["apply", "probe"])("a failed %s stops later waves", (kind) => {
  const { e, pull } = rollout();
  e.failing.add(`${kind} web@eu`);
  expect(results(e.apply(pull)).slice(1)).toEqual(["stopped", "stopped"]);
  expect([e.starts, checks(pull)[1]]).toEqual([["web@eu"], "failure"]);
});

test("a probe that fails at the end of the bake is tried again without a new apply, and the bake starts over", () => {
  const { e, pull, wait, start } = rollout();
  start();
  wait(0);
  e.failing.add("probe web@eu");
  wait(BAKE_MS);
  expect(reasons(pull, "web@eu")[0].remedy).toContain("`/probe web@eu`");
  e.failing.clear();
  e.command(pull, "/apply");
  expect(e.starts).toEqual(["web@eu"]);
  wait(BAKE_MS);
  expect([e.starts, checks(pull)[1]]).toEqual([Object.keys(TARGETS), "success"]);
});

test.each([
  ["nothing", () => {}],
  ["an unlock", (e, pull) => e.command(pull, "/unlock a")],
  ["a wipe", (e) => e.wipe()],
  ["a push", (e, pull) => e.world.push(pull, { a: {} })],
])("a failing probe keeps the check from green and what lies downstream from starting, after %s", (_, meddle) => {
  const e = new SimulatedRepository({});
  e.world.rules = { a: { probes } };
  e.failing.add("probe a");
  const pull = e.open({ a: {}, b: { after: ["a"] } });
  expect(results(e.apply(pull))).toEqual(["applied", "stopped"]);
  meddle(e, pull);
  e.settle();
  expect(checks(pull)).toEqual(["success", "failure"]);
  e.failing.clear();
  e.command(pull, "/probe");
  expect([e.starts, pull.assessment.stacks[0].health.kind]).toEqual([["a"], "healthy"]);
});

test("a manual wave waits for `/promote`, which counts only then and probes the wave before once more", () => {
  const { e, pull, wait, start } = rollout({ manual: true });
  start();
  expect(codes(e.command(pull, "/promote").blockers)).toEqual(["nothing-to-promote", "waiting"]);
  wait(BAKE_MS);
  expect([e.starts, checks(pull)[1]]).toEqual([["web@eu"], "action-required"]);
  e.repoRecord = {
    ...e.repoRecord,
    freezes: [{ name: "outage", stacks: [], when: { kind: "dated", from: 0, until: e.world.now + 1 } }],
  };
  e.settle();
  expect(codes(reasons(pull, "web@us"))).toEqual(["frozen", "needs-promotion"]);
  expect(codes(e.command(pull, "/promote", "reader").blockers)).toEqual(["no-write-access"]);
  e.probed = [];
  e.command(pull, "/promote");
  expect([e.probed, checks(pull)[1]]).toEqual([Object.keys(TARGETS), "success"]);
});

test("a plan that expires while it waits is made again, and goes on only if it is identical", () => {
  const { e, pull, wait, start } = rollout({ manual: true });
  const id = start();
  wait(0);
  const before = e.plans.size;
  e.live["web@za"] = { own: "by hand", variables: {}, outputs: {} };
  wait(TTL_MS);
  e.command(pull, "/promote");
  expect([e.plans.size - before, results(pull.answers[id])]).toEqual([2, ["applied", "applied", "plan-void"]]);
  expect(codes(e.command(pull, "/apply").blockers)).toEqual(["needs-approval"]);
});

test("a target that moves to another directory still waits for its canary", () => {
  const { e, pull } = rollout();
  e.world.rules["elsewhere@us"] = { ...e.world.rules["web@us"], knownAs: "web@us" };
  e.world.push(pull, { "web@eu": {}, "elsewhere@us": {} });
  e.settle();
  e.apply(pull);
  expect(e.starts).toEqual(["web@eu"]);
});

test("a canary that has the change from elsewhere is probed before the next wave", () => {
  const { e, pull } = rollout();
  e.live["web@eu"] = e.resultOf({}, {});
  e.failing.add("probe web@eu");
  e.command(pull, "/plan");
  expect([results(e.apply(pull)), e.starts]).toEqual([["stopped", "stopped"], []]);
  expect(codes(reasons(pull, "web@us"))).toEqual(["stopped"]);
});

test("a `/promote` written during the bake does not count when it arrives after", () => {
  const { e, pull, wait, start } = rollout({ manual: true });
  start();
  wait(0);
  const id = e.comment(pull, "/promote");
  const [late] = e.inboxes.get(pull).splice(0);
  wait(BAKE_MS);
  e.deliver(pull, late);
  e.settle();
  expect([pull.answers[id].kind, e.starts]).toEqual(["refused", ["web@eu"]]);
});

test("waves that contradict the graph are refused", () => {
  const { e, pull } = rollout({ more: { "web@eu": { after: ["web@us"] } } });
  expect(codes(e.apply(pull).blockers)).toEqual(["circular-waves"]);
});

test("a freeze stops later waves and new commands but no plan, until it ends or an admin overrides it", () => {
  const { e, pull, wait, start } = rollout();
  const id = start();
  wait(0);
  const when = { kind: "dated", from: e.world.now, until: e.world.now + 2 * BAKE_MS };
  e.world.freezes = [{ name: "sale", stacks: ["web@za"], when }];
  moveMain(e);
  wait(BAKE_MS);
  expect([results(pull.answers[id]), checks(pull)]).toEqual([
    ["applied", "applied", "frozen"],
    ["success", "action-required"],
  ]);
  expect(codes(e.command(pull, "/apply").blockers)).toEqual(["frozen"]);
  expect(codes(e.command(pull, "/override-freeze urgent").blockers)).toEqual(["not-admin"]);
  e.command(pull, "/override-freeze urgent", "boss");
  expect(reasons(pull, "web@za")).toEqual([]);
  e.world.roles.boss = "write";
  e.settle();
  expect(codes(reasons(pull, "web@za"))).toEqual(["frozen"]);
  e.world.roles.boss = "admin";
  e.world.push(pull, TARGETS);
  e.settle();
  expect(codes(reasons(pull, "web@za"))).toEqual(["frozen"]);
  wait(BAKE_MS);
  expect([e.starts.length, reasons(pull, "web@za")]).toEqual([2, []]);
});

test("an incident freeze stops an apply that a worker has already prepared", () => {
  const { e, pull, start } = rollout();
  const id = start();
  e.settle(({ task }) => task.kind !== "apply");
  e.repoRecord = {
    ...e.repoRecord,
    freezes: [{ name: "outage", stacks: [], when: { kind: "dated", from: 0, until: null } }],
  };
  e.work(e.jobs[0]);
  e.settle();
  expect([e.starts, results(pull.answers[id])[0]]).toEqual([[], "frozen"]);
});

test.each([
  [{ denials: ["no"], errors: [] }, "failure"],
  [{ denials: [], errors: ["syntax"] }, "failure"],
  [undefined, "failure"],
  [{ denials: [], errors: [], warnings: ["hm"] }, "success"],
])("a new policy judges a plan again, even one with no changes: %j", (verdict, level) => {
  const e = new SimulatedRepository({ a: {} });
  const pull = e.open({ b: {} });
  e.command(pull, "/plan a");
  e.verdicts = { new: verdict };
  e.world.rules = { a: { policies: { digest: "new" } } };
  moveMain(e);
  expect([checks(pull)[0], e.apply(pull).kind]).toEqual([level, level === "success" ? "applied" : "refused"]);
});
