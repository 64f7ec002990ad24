import { expect, test } from "vitest";
import {
  BlockerMessage,
  forPlanOnly,
  fromStored,
  labelOf,
  onStack,
  toMessage,
} from "../../../src/domain/blockers/blocker.ts";

test.each([
  [["needs-approval"], "⏳ Needs approval"],
  [["check-failed", "review-required"], "⏳ Needs approval"],
  [["rules-unread", "check-missing", "check-failed"], "⛔ A required check failed"],
  [["needs-approval", "behind-deferred", "behind-failure", "frozen"], "❄️ Frozen"],
  [["needs-approval", "behind-deferred", "behind-failure"], "⏸️ Planned; goes after a blocked stack"],
  [["policy-denied", "over-max-destroy", "shared-state"], "⛔ Over `max_destroy`"],
  [["over-max-destroy", "unexpected-state"], "⛔ Unexpected state"],
  [["unknown-action"], "⛔ Blocked"],
])("a stack with %j reads %s", (codes, label) => {
  expect(labelOf(codes.map((code) => ({ code })))).toBe(label);
});

test("a stored blocker keeps its code and its words", () => {
  const stored = BlockerMessage.parse({ code: "plan-failed", summary: "Older words.", remedy: "Older remedy." });
  expect(onStack("app", fromStored([stored])).map(toMessage)).toEqual([
    { code: "plan-failed", summary: "Older words.", remedy: "Older remedy.", stackId: "app" },
  ]);
});

test.each(["from-a-later-release", "constructor"])("a stored blocker with the code %s opens, and blocks", (code) => {
  const stored = BlockerMessage.parse({ code, summary: "Too costly.", remedy: "Spend less." });
  expect(stored).toMatchObject({ summary: "Too costly.", remedy: "Spend less." });
  expect(labelOf([stored])).toBe("⛔ Blocked");
});

test.each([
  ["being-compared", ""],
  ["behind-deferred", ""],
  ["deferred", ""],
  ["stopped", ""],
  ["apply-unknown", ""],
  ["plan-failed", "Do this."],
])("in plan-only mode, the remedy of %s is %j", (code, remedy) => {
  const message = BlockerMessage.parse({ code, summary: "Blocked.", remedy: "Do this." });
  expect(forPlanOnly(message)).toEqual({ code, summary: "Blocked.", remedy });
});
