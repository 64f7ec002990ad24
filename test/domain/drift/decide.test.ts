import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/config/operator/allowlist.ts";
import { reasonOf } from "../../../src/domain/drift/checks.ts";
import { decideDrift } from "../../../src/domain/drift/decide.ts";
import { DriftRecord } from "../../../src/domain/drift/record.ts";
import { driftReport, nextDriftWakeTime, reportableAt } from "../../../src/domain/drift/report.ts";
import { emptyRepoRecord, stateEntry } from "../../../src/domain/holds/repository-record.ts";
import { claim, report } from "../../../src/domain/runs/claims.ts";
import { driftIssue } from "../../../src/server/comments/drift.ts";
import { LAYOUTS } from "../../../src/server/store/record-layouts.ts";
import { BASE, HEAD, NO_COUNTS, noLinks, samplePlan, sampleStack } from "../../support/samples.ts";

const DAY = 86_400_000;
const SIX = Date.parse("2027-03-02T06:00:00Z");
const FAILED = { kind: "failed", problems: [{ summary: "No credentials.", remedy: "" }] };

function stack(id, index, overrides = {}) {
  const sample = sampleStack(id, index, overrides);
  return { ...sample, rules: { ...sample.rules, drift: { cron: "0 6 * * *", timezone: "UTC" } } };
}

function planned(counts) {
  const summary = { ...samplePlan(stack("any", 1), counts).summary, bundleDigest: null };
  return { kind: "planned", summary, changes: { listed: [], omitted: 0 }, values: {} };
}

function branch(...stacks) {
  let seeds = 0;
  const records = () => ({ ...self, subject: { kind: "drift", repositoryId: 1 }, seed: String(++seeds) });
  const save = ({ record, repoRecord, audit }) => {
    expect([repoRecord, audit]).toEqual([self.repoRecord, []]);
    self.record = DriftRecord.parse(record);
  };
  const self: any = {
    stacks,
    now: SIX - DAY / 2,
    tip: BASE,
    record: LAYOUTS.drift.empty,
    repoRecord: emptyRepoRecord(0),
    /** Answers any discovery, and gives the other runs. */
    pass() {
      const facts = { defaultBranch: "main", tip: self.tip, limits: DEFAULT_LIMITS, scheduled: true };
      const heartbeats = { alive: new Set(), leaseMs: 1000 };
      save(decideDrift({ ...records(), facts, heartbeats, changes: { get: () => planned({}).changes } }, self.now));
      const { runs } = self.record;
      if (!runs.some(({ task }) => task.kind === "discover"))
        return runs.map(({ task }) => `${task.kind} ${task.stack.id}`);
      const discovery = { stacks: self.stacks, upstreams: [], known: [], freezes: [], notes: [] };
      self.answer(undefined, self.discovered ?? { kind: "discovered", discovery });
      return self.pass();
    },
    answer(id, outcome) {
      const claimant = { runId: self.record.runs.find(({ task }) => task.stack?.id === id).id, lease: "lease" };
      save(claim(records(), claimant, undefined, self.now));
      save(report(records(), claimant, outcome, self.now));
    },
    hold({ state, id }) {
      const hold = { pull: 7, stackId: id, status: "held", takenAt: 0, apply: null };
      self.repoRecord.states[state] = { ...stateEntry(self.repoRecord, state), hold };
    },
    release({ state }) {
      Object.assign(self.repoRecord.states[state], {
        hold: null,
        generation: self.repoRecord.states[state].generation + 1,
      });
    },
    report: () => driftReport(self.record, self.repoRecord, true),
  };
  return self;
}

test("a stack is checked when first seen, then at its times, and once for any number that were missed", () => {
  const it = branch(stack("a", 1), sampleStack("unscheduled", 2));
  expect(it.pass()).toEqual(["plan a"]);
  expect(it.record.runs[0].task.preview).toBe(true);
  expect([it.report().level, reportableAt(it.record, it.repoRecord, true) > it.now]).toEqual(["unsure", true]);
  it.answer("a", planned({}));
  expect([it.pass(), it.report().level, nextDriftWakeTime(it.record, 0, 1000, it.now)]).toEqual([[], "clean", SIX]);
  it.now = SIX + 5.5 * DAY;
  expect(it.pass()).toEqual(["plan a"]);
  it.answer("a", planned({ change: 1 }));
  expect([it.pass(), it.report().level, nextDriftWakeTime(it.record, 0, 1000, it.now)]).toEqual([
    [],
    "trouble",
    SIX + 6 * DAY,
  ]);
});

test.each([
  ["held", []],
  ["applied and merged", ["plan a"]],
])("a result is dropped when the state was %s meanwhile", (event, runs) => {
  const a = stack("a", 1);
  const it = branch(a);
  it.pass();
  it.answer("a", planned({ change: 1 }));
  it.hold(a);
  if (event !== "held") it.release(a);
  expect([it.pass(), it.report().findings]).toMatchObject([runs, [{ stackId: "a", verdict: null }]]);
  expect(it.report().level).toBe("unsure");
});

test("a push voids only the checks whose inputs it changes, and looks again at what had drifted", () => {
  const it = branch(stack("a", 1), stack("b", 2), stack("c", 3));
  it.pass();
  it.answer("b", planned({ add: 1 }));
  it.answer("c", planned({}));
  it.pass();
  const [{ id }] = it.record.runs;
  Object.assign(it, {
    tip: HEAD,
    stacks: [stack("a", 1), stack("b", 2, { digest: "new" }), stack("c", 3, { digest: "new" })],
  });
  expect([it.pass(), it.record.runs[0].id]).toEqual([["plan a", "plan b"], id]);
});

test("each check reads its upstreams afresh, and is unknown when that fails", () => {
  const up = sampleStack("up", 1);
  const input = { variable: "v", from: "up", output: "o", states: [up.state] };
  const it = branch(
    up,
    stack("down", 2, { links: { ...noLinks(), reads: [{ state: up.state, outputs: ["o"] }], inputs: [input] } }),
  );
  expect(it.pass()).toEqual(["read up"]);
  it.answer("up", {
    kind: "read",
    outputs: { o: { hash: "h", sensitive: false, names: null } },
    values: { h: "sealed" },
  });
  expect([it.pass(), it.record.runs[0].task.given]).toEqual([["plan down"], { v: "h" }]);
  it.answer("down", planned({}));
  it.pass();
  it.now = SIX;
  expect(it.pass()).toEqual(["read up"]);
  it.answer("up", FAILED);
  expect([it.pass(), it.report().findings]).toMatchObject([[], [{ stackId: "down", verdict: { kind: "unknown" } }]]);
});

test("a list is read to find its targets, which are then checked", () => {
  const vms = sampleStack("vms", 1);
  const targetsFrom = { from: "vms", output: "hosts", states: [vms.state] };
  const links = { ...noLinks(), reads: [{ state: vms.state, outputs: ["hosts"] }], targetsFrom };
  const it = branch(vms, stack("app", 2, { kind: "targets", links }));
  expect(it.pass()).toEqual(["read vms"]);
  it.answer("vms", { kind: "read", outputs: { hosts: { hash: "h", sensitive: false, names: ["one"] } }, values: {} });
  it.stacks = [...it.stacks, stack("app@one", 3, { links })];
  expect([it.pass(), it.record.discovery.request.lists]).toMatchObject([["plan app@one"], [{ names: ["one"] }]]);
  it.answer("app@one", planned({}));
  expect([it.pass(), it.report().level]).toEqual([[], "clean"]);
});

test("a failed plan or discovery is never clean, and the same failure reads the same", () => {
  const it = branch(stack("a", 1));
  const bodies = [0, 1].map(() => {
    it.now += DAY;
    it.pass();
    it.answer("a", FAILED);
    it.pass();
    return driftIssue(it.report()).body;
  });
  expect(bodies).toEqual([expect.stringContaining("`a`: No credentials."), bodies[0]]);
  it.now += DAY;
  it.pass();
  it.answer("a", planned({}));
  it.pass();
  Object.assign(it, { tip: HEAD, discovered: FAILED });
  it.pass();
  expect(it.report()).toMatchObject({ level: "trouble", fault: "No credentials." });
  Object.assign(it, { now: it.now + 3_600_000, discovered: undefined });
  it.pass();
  expect(it.report().level).toBe("clean");
});

test("a pool with many stacks waiting holds up no other pool", () => {
  const last = stack("last", 99);
  last.rules.pools = { plan: "other", apply: "other" };
  const runs = branch(...Array.from({ length: 40 }, (_, index) => stack(`s${index}`, index)), last).pass();
  expect([runs.length, runs.at(-1)]).toEqual([17, "plan last"]);
});

test("the issue is bounded, and names stay text", () => {
  const change = { address: `x["${"é".repeat(300)}"]`, action: "update", attributes: [], forcedBy: [], remarks: [] };
  const drifted = { kind: "drifted", counts: { ...NO_COUNTS, change: 1 }, changes: Array(25).fill(change), omitted: 0 };
  const unknown = { kind: "unknown", reason: `@everyone <b>${"é".repeat(380)}` };
  const findings = Array.from({ length: 1000 }, (_, index) => ({
    stackId: `</details>|${index}`,
    verdict: index % 2 ? drifted : unknown,
    heldBy: { pull: 2, status: "orphaned", stackId: `</details>|${index}` },
  }));
  const { title, body } = driftIssue({ level: "trouble", findings, fault: null });
  expect([title, Buffer.byteLength(body) < 65_000]).toEqual(["Planlock: drift in 500 stacks", true]);
  expect(body).toContain("| **Total** | 0 | 500 | 0 | 500 stacks not counted |");
  expect(body).not.toMatch(/@everyone|<b>|<code><\/details>/);
});

test.each([
  ["held", /held by #2 \|(?![^]*unlock)/],
  ["orphaned", /held by #2 \(closed\)[^]*Reopen and merge it, or .*`\/unlock a` on #2/],
  ["diverged", /diverged[^]*compared the two, .*`\/unlock a` on #2/],
])("the issue says what ends a hold that is %s", (status, expected) => {
  const findings = [{ stackId: "a", verdict: null, heldBy: { pull: 2, status, stackId: "a" } }];
  expect(driftIssue({ level: "trouble", findings, fault: null }).body).toMatch(expected);
});

test("each part of a reason is a sentence", () => {
  const parts = [{ summary: "No value for required variable" }, { summary: "The plan failed." }];
  expect(reasonOf(parts)).toBe("No value for required variable. The plan failed.");
});

test("a stack that only another branch applies is not compared with the default branch", () => {
  const from = (id, index, applyBranches) => {
    const scheduled = stack(id, index);
    return { ...scheduled, rules: { ...scheduled.rules, applyBranches } };
  };
  const it = branch(from("release", 1, ["release/*"]), from("both", 2, ["release/*", "ma*"]));
  expect(it.pass()).toEqual(["plan both"]);
  it.answer("both", planned({}));
  expect(it.pass()).toEqual([]);
  expect(Object.values<any>(it.record.checks).map(({ stackId }) => stackId)).toEqual(["both"]);
});
