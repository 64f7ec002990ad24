import { expect, test } from "vitest";
import { planRules } from "../../../src/domain/plans/plan-rules.ts";
import { assess } from "../../../src/domain/pulls/assess.ts";
import { sampleContext, samplePlan, sampleStack } from "../../support/samples.ts";

const stack = sampleStack("app", 1);
stack.rules.policies = { paths: ["policy"], digest: "d" };
const blockersOf = (summary) =>
  planRules({ stack, summary: { ...samplePlan(stack, { add: 1 }).summary, ...summary }, consumers: [] });

const verdict = (more) => ({ passed: 1, denials: [], warnings: [], errors: [], ...more });

test.each([
  ["a pass", verdict({}), []],
  ["a warning", verdict({ warnings: ["old AMI"] }), []],
  ["a denial", verdict({ denials: ["public bucket"] }), [{ code: "policy-denied", denial: "public bucket" }]],
  ["an error", verdict({ errors: ["undefined rule"] }), [{ code: "policy-error", error: "undefined rule" }]],
  ["no verdict", null, [{ code: "policy-error", error: null }]],
])("policies that give %s", (_, policy, expected) => {
  expect(blockersOf({ policy })).toEqual(expected);
});

test("a unit that Terragrunt skipped needs no verdict", () => {
  expect(blockersOf({ policy: null, skipped: "its `exclude` block" })).toEqual([]);
});

test("a plan without changes is judged by the same rules", () => {
  const plain = sampleStack("app", 1);
  const checksWith = (summary) => {
    const plan = samplePlan(plain, {});
    return assess(sampleContext([plain], [{ plan: { ...plan, summary: { ...plan.summary, ...summary } } }]));
  };
  expect(checksWith({})).toMatchObject({ plan: "success", apply: "success" });
  expect(checksWith({ unknownActions: ["melt"] })).toMatchObject({ plan: "failure" });
});
