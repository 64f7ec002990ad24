import { expect, test } from "vitest";
import { assessMergeQueue, decideMergeQueue } from "../../../src/domain/merges/merge-queue.ts";
import { LAYOUTS } from "../../../src/server/store/record-layouts.ts";
import { checks, SimulatedRepository, reasons, statuses } from "./simulated-repository.ts";

const net = { out: { id: "n1", zone: "z" } };
const cluster = { inputs: { id: "net.id" }, out: { url: ({ id }) => `https://${id}` } };
const app = { inputs: { url: "cluster.url" } };
const LAYERS = { net, cluster, app };
const moved = { net: { out: { id: "n2", zone: "z" } } };
const codes = (blockers) => blockers.map(({ code }) => code);
const results = ({ steps }) => Object.fromEntries(steps.map(({ stackId, result }) => [stackId, result.kind]));

test("new layers go out one at a time, each on an approval of its own", () => {
  const e = new SimulatedRepository({});
  const pull = e.open(LAYERS);
  expect([statuses(pull), checks(pull)]).toEqual([
    { net: "planned", cluster: "deferred", app: "deferred" },
    ["success", "action-required"],
  ]);
  expect(pull.assessment.stacks.map(({ status }) => status.plan.preview)).toEqual([true, true, false]);
  expect(codes(e.apply(pull, "/apply app").blockers)).toEqual(["deferred"]);
  expect(e.apply(pull).later).toEqual(["app", "cluster"]);
  expect(statuses(pull)).toEqual({ net: "applied", cluster: "planned", app: "deferred" });
  expect(codes(e.command(pull, "/apply").blockers)).toEqual(["needs-approval"]);
  e.apply(pull);
  e.apply(pull);
  expect([e.starts, e.live.app.variables, checks(pull)]).toEqual([
    ["net", "cluster", "app"],
    { url: "https://n1" },
    ["success", "success"],
  ]);
  e.world.merge(pull);
  e.settle();
  expect(Object.values(e.repoRecord.states).map(({ hold }) => hold)).toEqual([null, null, null]);
});

test("a change to an output that nobody reads brings nobody in, and defers nobody", () => {
  const e = new SimulatedRepository(LAYERS);
  const zone = { net: { out: { id: "n1", zone: "y" } } };
  expect(statuses(e.open(zone))).toEqual({ net: "planned" });
  const pull = e.open({ ...zone, app: { ...app, own: 1 }, cluster: { ...cluster, own: 1 } });
  expect(codes(e.apply(pull, "/apply app").blockers)).toEqual(["out-of-order"]);
  e.apply(pull);
  expect([e.starts, checks(pull)]).toEqual([
    ["net", "cluster", "app"],
    ["success", "success"],
  ]);
});

test("a changed output brings its readers in and holds them, also through a wipe and an unlock", () => {
  const e = new SimulatedRepository(LAYERS);
  const pull = e.open(moved);
  e.apply(pull);
  expect(e.open({ app: { ...app, own: 1 } }).assessment.stacks[0].heldBy.pull).toBe(1);
  e.wipe();
  e.settle();
  e.command(pull, "/unlock cluster");
  expect(statuses(pull)).toEqual({ net: "no-changes", cluster: "planned", app: "deferred" });
});

test("a change that is in the state already still brings its readers in", () => {
  const byHand = new SimulatedRepository(LAYERS);
  const pull = byHand.open(moved);
  byHand.live.net.outputs.id = "n2";
  byHand.command(pull, "/plan");
  const unlocked = new SimulatedRepository(LAYERS);
  const first = unlocked.open(moved);
  unlocked.apply(first);
  first.state = "closed";
  unlocked.command(first, "/unlock net");
  const expected = { net: "no-changes", cluster: "planned", app: "deferred" };
  expect([statuses(pull), statuses(unlocked.open(moved))]).toEqual([expected, expected]);
});

test("a merge that leaves a reader behind is reported, and refused by a merge queue", () => {
  const e = new SimulatedRepository(LAYERS);
  const pull = e.open(moved);
  const { world } = e;
  const queueSays = () => {
    const facts = { ...world.factsOf(pull), queued: true };
    const records = {
      subject: { kind: "merge-queue" },
      record: LAYOUTS["merge-queue"].empty,
      repoRecord: e.repoRecord,
      seed: "",
      facts,
    };
    const { record } = decideMergeQueue({ ...records, heartbeats: { alive: new Set() } }, world.now);
    const { request, revision } = record.runs[0].task;
    record.discovery = { request, revision, result: { kind: "found", found: world.discover(request) } };
    return assessMergeQueue({ record, repoRecord: e.repoRecord }, facts, new Map([[1, e.pullRecords.get(pull)]]))
      .blockers;
  };
  e.apply(pull);
  expect(queueSays().map(({ stackId }) => stackId)).toEqual(["cluster"]);
  e.apply(pull);
  expect(queueSays().map(({ stackId }) => stackId)).toEqual(["app"]);
  world.merge(pull);
  e.settle();
  expect(e.pullRecords.get(pull).ending.warnings.map(({ stackId }) => stackId)).toEqual(["app"]);
});

test("independent stacks apply at once, and a failure stops what lies downstream and nothing else", () => {
  const e = new SimulatedRepository({ between: { after: ["a"] } });
  const pull = e.open({ a: {}, b: { after: ["between"] }, c: { after: ["b"] }, x: {}, y: { after: ["x"] } });
  e.approve(pull);
  const id = e.comment(pull, "/apply");
  e.settle(({ started }) => !started);
  expect(e.starts).toEqual(["a", "x"]);
  e.failing.add("apply a");
  e.settle();
  expect(results(pull.answers[id])).toEqual({ a: "failed", b: "refused", c: "refused", x: "applied", y: "applied" });
  expect(reasons(pull, "c")).toMatchObject([{ summary: "It goes after `a`, which is blocked." }]);
});

test("a stack that only comes after a deferred one is passed over with it", () => {
  const e = new SimulatedRepository({});
  const pull = e.open({ net, cluster, dns: { after: ["cluster"] } });
  expect(e.apply(pull).later).toEqual(["cluster", "dns"]);
  e.apply(pull);
  expect(e.starts).toEqual(["net", "cluster", "dns"]);
});

test.each([
  ["all three", { net: null, cluster: null, app: null }, ["app", "cluster", "net"]],
  ["a reader, before its upstream changes", { app: null, cluster: { ...cluster, out: {} } }, ["app", "cluster"]],
  [
    "an upstream, after its reader has let go",
    { cluster: null, app: { inputs: { url: "net.id" } }, net: { ...net, own: 1 } },
    ["net", "app", "cluster"],
  ],
])("destroys go in reverse: %s", (_, diff, order) => {
  const e = new SimulatedRepository(LAYERS);
  const pull = e.open(diff);
  e.apply(pull);
  expect([e.starts, e.mostAtOnce, checks(pull)]).toEqual([order, 1, ["success", "success"]]);
  e.world.merge(pull);
  e.settle();
  expect(e.pullRecords.get(pull).ending.warnings).toEqual([]);
});

test("an upstream applied by hand after the approval voids the plan, which is made again", () => {
  const e = new SimulatedRepository(LAYERS);
  const pull = e.open({ cluster: { ...cluster, own: 1 } });
  e.live.net.outputs.id = "by-hand";
  expect(codes(e.apply(pull).steps[0].result.blockers)).toEqual(["plan-void"]);
  expect(codes(e.command(pull, "/apply").blockers)).toEqual(["needs-approval"]);
  e.apply(pull);
  expect(e.live.cluster.variables).toEqual({ id: "by-hand" });
});

test("an apply that waited long for a worker does not start on old outputs", () => {
  const e = new SimulatedRepository(LAYERS);
  const pull = e.open({ cluster: { ...cluster, own: 1 } });
  e.approve(pull);
  e.comment(pull, "/apply");
  e.settle(({ task }) => task.kind !== "apply");
  e.world.now += 15 * 60_000;
  e.live.net.outputs.id = "by-hand";
  e.work(e.jobs[0]);
  e.settle();
  expect(e.starts).toEqual([]);
});

test("another pull request's apply upstream turns an applied reader back to planned", () => {
  const e = new SimulatedRepository({ net });
  const reader = e.open({ cluster });
  e.apply(reader);
  e.apply(e.open(moved));
  expect([statuses(reader), checks(reader)[1]]).toEqual([{ cluster: "planned" }, "action-required"]);
});

test("an upstream that was never applied is waited for, and `/plan` brings it in", () => {
  const e = new SimulatedRepository({ net }, ["net"]);
  const pull = e.open({ cluster, unit: { inputs: { id: "net.id" }, mocks: true } });
  expect(statuses(pull)).toEqual({ cluster: "deferred", unit: "deferred" });
  expect(["cluster", "unit"].map((id) => reasons(pull, id)[0].remedy)).toEqual(
    Array(2).fill(expect.stringContaining("`/plan net`")),
  );
  expect(e.apply(pull).kind).toBe("refused");
  e.command(pull, "/plan net");
  e.apply(pull);
  e.apply(pull);
  expect([e.live.unit.variables, checks(pull)[1]]).toEqual([{ id: "n1" }, "success"]);
});

test("an upstream that cannot be read blocks its reader until `/plan`", () => {
  const e = new SimulatedRepository(LAYERS);
  e.failing.add("read cluster");
  const pull = e.open({ app: { ...app, own: 1 } });
  expect([checks(pull), reasons(pull, "app")[0].code]).toEqual([["failure", "failure"], "reading-failed"]);
  e.failing.clear();
  e.command(pull, "/plan");
  expect(statuses(pull)).toEqual({ app: "planned" });
});

test.each([
  [{ net: { out: { zone: "z" } } }, "net", "The plan drops the output `id`, which is read by `cluster`."],
  [{ net: { ...net, promised: ["id", "arn"] } }, "net", "`outputs` promises `arn`, which the plan leaves out"],
  [{ app: { inputs: { url: "cluster.uri" } } }, "app", "`cluster` has no output `uri`"],
  [{ ...moved, app: { inputs: { a: "net.id", b: "net.zome" } } }, "app", "`net` has no output `zome`"],
  [{ app: { inputs: { url: "vault.password" } } }, "app", "The output `password` of `vault` is sensitive."],
  [{ hosts: { targetsFrom: "net.id" } }, "hosts", "is not a list of up to 500 distinct target names"],
])("a broken contract fails the plan check: %#", (diff, id, summary) => {
  const e = new SimulatedRepository({ ...LAYERS, vault: { out: { password: "p" } } });
  const pull = e.open(diff);
  expect([checks(pull)[0], reasons(pull, id)[0].summary]).toEqual(["failure", expect.stringContaining(summary)]);
  expect([e.apply(pull).kind, e.starts]).toEqual(["refused", []]);
});

test.each([false, true])("targets follow their list, and one that has left it is destroyed (wiped: %s)", (wiped) => {
  const e = new SimulatedRepository({ vms: { out: { hosts: ["a", "b"] } }, agent: { targetsFrom: "vms.hosts" } });
  const pull = e.open({ vms: { out: { hosts: ["a", "c"] } } });
  expect(statuses(pull)).toEqual({ vms: "planned", agent: "deferred", "agent@a": "deferred", "agent@b": "deferred" });
  e.apply(pull);
  if (wiped) e.wipe();
  e.settle();
  expect(statuses(pull)).toMatchObject({ "agent@a": "no-changes", "agent@b": "planned", "agent@c": "planned" });
  e.apply(pull, "/apply agent");
  expect(Object.keys(e.live).filter((id) => e.live[id])).toEqual(["vms", "agent@a", "agent@c"]);
  expect(checks(pull)).toEqual(["success", "success"]);
  e.world.merge(pull);
  e.settle();
  expect([
    e.pullRecords.get(pull).ending.warnings,
    Object.values(e.repoRecord.states).filter(({ hold }) => hold),
  ]).toEqual([[], []]);
});
