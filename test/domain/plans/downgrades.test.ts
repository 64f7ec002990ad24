import { expect, test } from "vitest";
import { stateEntry } from "../../../src/domain/holds/repository-record.ts";
import { assess } from "../../../src/domain/pulls/assess.ts";
import { sampleContext, samplePlan, sampleStack } from "../../support/samples.ts";

function planned(stack, more) {
  const plan = samplePlan(stack, { add: 1 });
  return { plan: { ...plan, summary: { ...plan.summary, ...more } } };
}

const LAST = "tofu 1.10.2 and terragrunt 1.1.0";

test.each([
  ["an older binary", { isNew: true }, "one", "tofu 1.9.12", /`tofu 1.10.2`.*`1.9.12`.*`binary_version: "1.10.2"`/],
  ["an older Terragrunt", { isNew: true }, "one", "tofu 1.10.2 and terragrunt 1.0.6", /`terragrunt_version: "1.1.0"`/],
  ["the same release", { isNew: true }, "one", "tofu 1.10.2", /^$/],
  ["the other binary", { isNew: true }, "one", "terraform 1.9.8", /^$/],
  ["another state", { isNew: true }, "two", "tofu 1.9.12", /^$/],
  ["a release that the default branch gives it", { tofu: "1.9.12" }, "one", "tofu 1.9.12", /^$/],
])("a stack at a new address with %s", (_, floor, lineage, binaryVersion, said) => {
  const sample = sampleStack("new", 0);
  const stack = { ...sample, settings: { ...sample.settings, versionFloors: [floor] } };
  const state = { lineage, serial: 1, size: 1, contents: null };
  const context = sampleContext([stack], [planned(stack, { state, binaryVersion })]);
  const lastApply = { binaryVersion: LAST, lineage: "one", serial: 1 };
  context.repoRecord.states.elsewhere = { ...stateEntry(context.repoRecord, "elsewhere"), lastApply };

  const { plan, stacks } = assess(context);
  const found = stacks[0].blockers.filter(({ code }) => code === "older-release");
  expect(found.map(({ summary, remedy }) => `${summary} ${remedy}`).join()).toMatch(said);
  expect(plan).toBe(said.test("") ? "success" : "failure");
});

test("one note names all the stacks that kept their release, and fails nothing", () => {
  const stacks = ["a", "b"].map((id, index) => sampleStack(id, index));
  const downgrades = [{ asked: "tofu 1.9.0", ran: "tofu 1.11.5" }];
  const entries = stacks.map((stack) => planned(stack, { downgrades }));
  expect(assess(sampleContext(stacks, entries))).toMatchObject({
    plan: "success",
    notes: [{ summary: expect.stringMatching(/`tofu 1.11.5` counts for `a`.*`b`, and not `tofu 1.9.0`/) }],
  });
});
