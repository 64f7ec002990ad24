import { expect, test } from "vitest";
import { toMessage } from "../../../src/domain/blockers/blocker.ts";
import { changeRules } from "../../../src/domain/plans/change-rules.ts";
import { samplePlan, sampleStack } from "../../support/samples.ts";

/** The blockers of a sample plan. Give only the settings, the counts and the parts of the summary that matter. */
function blockersOf({ rules = {}, counts = { add: 1 }, summary = {} }) {
  const stack = sampleStack("app", 1);
  return changeRules({
    rules: { ...stack.rules, ...rules },
    summary: { ...samplePlan(stack, counts).summary, ...summary },
  });
}

// To test a new rule, copy this table and the test of its message.
test.each([
  ["only known actions", {}, []],
  ["a new action", { summary: { unknownActions: ["melt"] } }, [{ code: "unknown-action", actions: ["melt"] }]],
])("a plan with %s", (_, given, expected) => {
  expect(blockersOf(given)).toEqual(expected);
});

test("the message names the unknown action", () => {
  expect(toMessage({ code: "unknown-action", actions: ["melt"] })).toEqual({
    code: "unknown-action",
    summary: "The plan has an action that Planlock cannot count: `melt`.",
    remedy: "Upgrade Planlock, or make the change without that action.",
  });
});
