import { expect, test } from "vitest";
import { frozen } from "../../../src/domain/collections/json.ts";
import { emptyRepoRecord } from "../../../src/domain/holds/repository-record.ts";
import { emptyRecord } from "../../../src/domain/pulls/pull-request-record.ts";
import { acceptForgottenResult } from "../../../src/domain/restores/forgotten-results.ts";
import { repairRecords } from "../../../src/domain/restores/repair.ts";
import { pullSubject } from "../../../src/domain/subjects/subject.ts";
import { CODE } from "../../support/samples.ts";

/** The model test plays whole histories. These are the cases that it cannot tell apart, as each of them is safe. */

const STATE = "0123456789abcdef";
const KNOWN = { stackId: "a", address: "there", facts: null, applied: true, at: 1 };

function hold(pull, takenAt, outcome?) {
  const apply = outcome ? { outcome, runId: "run", digest: "digest", code: CODE } : null;
  return { pull, stackId: "a", status: "held", takenAt, apply };
}

const mark = (phase, takenAt, more = {}) => ({ state: STATE, stackId: "a", takenAt, phase, code: CODE, ...more });

function newer(pull, content) {
  const marker = { stamp: `stamp-${pull}`, at: 9, marks: [], released: [], plans: "", merged: false, ...content };
  const record = { ...emptyRecord(), marker: { ...marker, stamp: "own", marks: [], released: [] } };
  return { subject: pullSubject(1, pull), record, evidence: { kind: "newer", marker }, answered: new Set() };
}

function repaired(held, ...behind) {
  const states = { [STATE]: { generation: 10, starts: 5, hold: held, unlockedFrom: null, known: KNOWN } };
  const decisions = repairRecords(frozen({ ...emptyRepoRecord(0), states }), frozen(behind), 100);
  return { ...decisions[0], state: decisions[0].repoRecord.states[STATE] };
}

test.each([
  ["an apply that the backup has", hold(1, 50, "applied"), mark("ended", 50, { run: "run" })],
  ["an apply that is still running", hold(1, 50, "running"), mark("applying", 50, { run: "run" })],
  ["a result that came before the check", hold(1, 50, "applied"), mark("applying", 50, { run: "run" })],
])("%s is left as it is", (_, held, shown) => {
  expect(repaired(held, newer(1, { marks: [shown] })).state).toMatchObject({ hold: held, generation: 10, starts: 5 });
});

test.each([
  ["ended since", hold(1, 50, "running"), mark("ended", 50, { run: "run" }), "failed", undefined],
  ["followed the backup's", hold(1, 50, "applied"), mark("ended", 60, { run: "next" }), "failed", undefined],
  ["may have started", hold(1, 50), mark("applying", 50), "unknown", "apply-unknown"],
  ["another pull request has made", hold(2, 50, "applied"), mark("ended", 60, { run: "next" }), "failed", undefined],
])("an apply that %s voids every plan, and never counts as a success", (_, held, shown, outcome, halt) => {
  const { state, record } = repaired(held, newer(1, { marks: [shown] }));
  expect(state).toMatchObject({ hold: { pull: 1, apply: { outcome, digest: null } }, starts: 6, known: KNOWN });
  expect([state.generation > 10, record.entries[STATE].halt?.kind]).toEqual([true, halt]);
});

test("a hold that was unlocked goes, and the state that its apply could not save still blocks", () => {
  const released = [{ state: STATE, takenAt: 50, applied: true, unlocked: true, unsaved: true }];
  const { state } = repaired(hold(1, 50), newer(1, { released }));
  expect(state).toMatchObject({ hold: null, starts: 6, unlockedFrom: 1, unsaved: { kept: false } });
});

test("an /apply whose webhook came late keeps its hold, though the one that was released before it is later", () => {
  const behind = [
    newer(2, { marks: [mark("held", 40)] }),
    newer(1, { released: [{ state: STATE, takenAt: 50, applied: true }] }),
  ];
  expect(repaired(hold(1, 50, "applied"), ...behind).state.hold.pull).toBe(2);
});

test("a merge that left a stack unapplied keeps its hold, and is not reported again", () => {
  const { state, record } = repaired(null, newer(1, { marks: [mark("ended", 50)], merged: true }));
  expect([state.hold.status, record.ending]).toMatchObject(["diverged", { kind: "merged", reported: true }]);
});

test("marks that no key vouches for take a free state, and never another's", () => {
  const edited = { ...newer(1, {}), evidence: { kind: "unproven", marks: [mark("applying", 0, { code: null })] } };
  expect(repaired(null, edited).state.hold).toMatchObject({ pull: 1, apply: { outcome: "unknown" } });
  expect(repaired(hold(2, 50), edited).state).toMatchObject({ hold: hold(2, 50), generation: 10 });
});

test("the result of an apply that only a marker told of lifts the halt, once", () => {
  const before = { ...repaired(null, newer(1, { marks: [mark("applying", 50, { run: "run" })] })), seed: "" };
  const outcome = { kind: "applied", outputs: {} };
  expect(acceptForgottenResult(before, "another", outcome, 200).accepted).toBe(false);
  const after = acceptForgottenResult(before, "run", outcome, 200);
  expect([after.record.entries[STATE].halt, after.audit]).toMatchObject([null, [{ kind: "applied", runId: "run" }]]);
  expect(acceptForgottenResult({ ...before, ...after }, "run", outcome, 300).accepted).toBe(false);
});

test("if that apply could not save its state, the halt says where to get it", () => {
  const before = { ...repaired(null, newer(1, { marks: [mark("applying", 50, { run: "run" })] })), seed: "" };
  const after = acceptForgottenResult(before, "run", { kind: "apply-failed", problems: [], erroredState: true }, 200);
  const { kind, blockers } = after.record.entries[STATE].halt;
  expect([kind, JSON.stringify(blockers)]).toEqual(["apply-failed", expect.stringContaining("errored-state run")]);
});
