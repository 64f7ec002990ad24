import { expect, test } from "vitest";
import { toMessage } from "../../../src/domain/blockers/blocker.ts";
import { freezeBoundaries, freezesOn, notFrozen, freezePeriodsAt } from "../../../src/domain/rollouts/freeze-rules.ts";
import { sampleContext, sampleStack } from "../../support/samples.ts";

const HOUR = 3_600_000;
const recurring = (cron, hours, timezone = "Europe/London") => ({
  name: "f",
  stacks: [],
  when: { kind: "recurring", cron, timezone, durationMs: hours * HOUR },
});
const iso = (time) => time && new Date(time).toISOString().slice(0, 16);
const stretch = (freeze, at) =>
  freezePeriodsAt([freeze], [], Date.parse(`${at}Z`)).flatMap(({ from, until }) => [iso(from), iso(until)]);

// London's clocks go forward at 01:00 UTC on 2027-03-28, and back at 01:00 UTC on 2026-10-25.
test.each([
  ["0 17 * * 5", 63, "2027-03-26T16:59:59", []],
  ["0 17 * * 5", 63, "2027-03-26T17:00", ["2027-03-26T17:00", "2027-03-29T08:00"]],
  ["0 17 * * 5", 63, "2027-03-29T07:59:59", ["2027-03-26T17:00", "2027-03-29T08:00"]],
  ["0 17 * * 5", 63, "2027-03-29T08:00", []],
  ["0 17 * * 5", 63, "2027-04-02T16:00", ["2027-04-02T16:00", "2027-04-05T07:00"]],
  ["0 17 * * 5", 63, "2026-10-23T16:00", ["2026-10-23T16:00", "2026-10-26T07:00"]],
  ["0 17 * * 5", 63, "2026-10-30T16:30", []],
  // 01:30 never comes in spring, and comes twice in autumn.
  ["30 1 * * *", 2, "2027-03-28T01:30", ["2027-03-28T01:30", "2027-03-28T03:30"]],
  ["30 1 * * *", 2, "2027-03-28T03:15", ["2027-03-28T01:30", "2027-03-28T03:30"]],
  ["30 1 * * *", 2, "2026-10-25T02:00", ["2026-10-25T00:30", "2026-10-25T02:30"]],
  ["30 1 * * *", 2, "2026-10-25T02:45", []],
  ["0 0 * * 6,0", 24, "2027-01-02T12:00", ["2027-01-02T00:00", "2027-01-04T00:00"]],
  ["0 0 * * *", 30, "2027-01-02T12:00", ["2027-01-02T00:00", null]],
])("`%s` for %ih in London, at %s UTC", (cron, hours, at, expected) => {
  expect(stretch(recurring(cron, hours), at)).toEqual(expected);
});

test("the comment gives the end in the freeze's own zone, and is looked at again then", () => {
  const [weekend, now] = [recurring("0 17 * * 5", 63), Date.parse("2027-03-27T12:00Z")];
  expect(toMessage(notFrozen(freezePeriodsAt([weekend], [], now))[0]).summary).toContain(
    "until 2027-03-29 09:00:00 Europe/London",
  );
  expect(freezeBoundaries([weekend], now).map(iso)).toEqual(["2027-04-02T16:00", "2027-03-29T08:00"]);
});

test.each([
  ["live/prod/**", "live/prod/db", null, true],
  ["live/prod", "live/prod/db@eu", null, true],
  ["live/prod", "live/production", null, false],
  ["live/*", "live/dev:removed", null, true],
  ["web@eu", "web@us", null, false],
  ["**/*@prod-*", "apps/web@prod-eu", null, true],
  ["live/prod/**", "elsewhere/db", "live/prod/db", true],
])("a freeze on %s and the stack %s, once %s", (pattern, id, knownAs, covered) => {
  const stack = sampleStack(id, 1, { path: id.replace(/[@:].*/, "") });
  stack.rules.knownAs = knownAs;
  const freezes = [{ name: "f", stacks: [pattern], when: { kind: "dated", from: 0, until: null } }];
  expect(freezesOn(sampleContext([], []), { freezes })(stack).length).toBe(Number(covered));
});
