import { expect, test } from "vitest";
import { losses } from "./losses.mjs";
import { Observer } from "./observer.mjs";

/** The chaos test passes when it counts nothing, so each of its counts has to be seen to rise. */

const entry = (kind, runId) => ({ kind, runId, pull: 1, stackId: "a" });
const AUDIT = [
  entry("apply-started", "r1"),
  entry("apply-unknown", "r1"),
  entry("apply-started", "r2"),
  entry("applied", "r2"),
];
const APPLY = { pull: 1, stack: "a" };
const SOUND = {
  applies: [APPLY, APPLY],
  earlier: AUDIT.slice(0, 2),
  audit: AUDIT,
  verifies: true,
  killedRuns: new Set(["r1"]),
  stored: { log: new Set(["r2"]), version: new Set(["r2"]) },
  output: '{"outcome":"applied"}',
};

test.each([
  [{}, undefined],
  [{ verifies: false }, "does not verify"],
  [{ earlier: [entry("planned", "r0")] }, "entry is gone"],
  [{ applies: [APPLY, APPLY, APPLY] }, "is not in the audit log"],
  [{ audit: AUDIT.slice(0, 3) }, "r2 has no outcome"],
  [{ audit: [...AUDIT, entry("applied", "r2")] }, "r2 has two results"],
  [{ killedRuns: new Set() }, "though its worker lived"],
  [{ stored: { ...SOUND.stored, log: new Set() } }, "r2 has no log"],
  [{ stored: { ...SOUND.stored, version: new Set() } }, "r2 has no version"],
  [{ output: '{"outcome":"plan-unusable"}' }, "was missed"],
])("losses, case %#: %j", (change, expected) => {
  expect(losses({ ...SOUND, ...change })).toEqual(expected === undefined ? [] : [expect.stringContaining(expected)]);
});

/** Change 0 was planned at second 10, approved at 20, commanded at 30 and applied at 40. */
function observerOf({
  lines = ["0 a 1 1970-01-01T00:00:10Z 40"],
  approvals = [{ at: 20_000, version: 1 }],
  commands = [30_000],
}) {
  const observer = Object.assign(new Observer(), { lines, project: { state: () => undefined } });
  observer.approvals.set(0, approvals);
  observer.commands.set(0, commands);
  return observer;
}

test.each([
  [{}, [0, 0]],
  [{ approvals: [{ at: 20_000, version: 2 }] }, [0, 1]],
  [{ approvals: [{ at: 50_000, version: 1 }] }, [0, 1]],
  [{ commands: [5000] }, [0, 1]],
  [{ lines: ["0 a 1 1970-01-01T00:00:10Z 40", "0 a 1 1970-01-01T00:00:10Z 45"] }, [1, 1]],
])("repeated and unapproved applies, with %j", (seen, expected) => {
  const observer = observerOf(seen);
  expect([observer.repeated(), observer.unapproved()]).toEqual(expected);
});

test("a green check for a change that is not in the state is wrong", () => {
  const observer = observerOf({});
  observer.heads.set("sha", { change: 0, stacks: ["a"], version: 1 });
  for (const conclusion of ["action_required", "success"])
    observer.sawCheck({ name: "planlock/apply", conclusion, headSha: "sha" });
  expect(observer.wronglyGreen).toBe(1);
});
