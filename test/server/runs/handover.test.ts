import { expect, test } from "vitest";
import { emptyRecord } from "../../../src/domain/pulls/pull-request-record.ts";
import { handoverStep } from "../../../src/server/runs/handover.ts";

const [APPLY, DISCOVERY, PLAN, DRIFT] = [1, 2, 3, 2_000_000];

test.each([
  ["a plan is next", {}, PLAN, "wait"],
  ["a drift check is next", {}, DRIFT, "wait"],
  ["an apply is next", {}, APPLY, "yield"],
  ["another discovery is next", {}, DISCOVERY, "yield"],
  ["nothing is queued", {}, undefined, "yield"],
  ["the pull request was closed", { ending: { kind: "closed" } }, PLAN, "yield"],
  ["a pass has taken the discovery up", { outdatedSince: null }, PLAN, "offer"],
  ["a pass wants another discovery", { runs: [{ task: { kind: "discover" } }] }, PLAN, "offer"],
])("a discovery's slot, when %s", (_, record, next, step) => {
  expect(handoverStep({ ...emptyRecord(), outdatedSince: 1, ...record }, next)).toBe(step);
});
