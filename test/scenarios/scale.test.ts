import { expect, test } from "vitest";
import { checks, estate, resource, summaryOf, useInstallation, value } from "../support/scenario.ts";

const it = useInstallation({ rateLimits: {} });
const PATIENCE_MS = 480_000;

function expectOneBoundedComment(pull) {
  expect(pull.comments()).toHaveLength(1);
  expect(Buffer.byteLength(summaryOf(pull))).toBeLessThan(65_000);
}

test(
  "10,000 resources in one stack give one bounded comment that says what it leaves out",
  { timeout: PATIENCE_MS },
  async () => {
    const e = await estate(it);
    const pull = await e.open(e.stack("big", resource("x", "count = 10000")));
    await checks(pull, "success", "action_required", PATIENCE_MS);
    expectOneBoundedComment(pull);
    const listed = summaryOf(pull).match(/^\+ create/gm).length;
    expect(summaryOf(pull)).toContain("| `big` | 10000 | 0 | 0 |");
    expect(summaryOf(pull)).toContain(`${(10_000 - listed).toLocaleString("en-US")} more changes left out`);
  },
);

test(
  "500 stacks give one bounded comment, with the blocked stack first, within GitHub's rate limits",
  { timeout: PATIENCE_MS },
  async () => {
    const e = await estate(it);
    await e.deploy(e.stack("zone/last", value("x", 1)));
    const many = Array.from({ length: 499 }, (_, index) =>
      e.stack(`live/europe-west/accounts/team-${index}`, value("x", 1)),
    );
    const pull = await e.open(Object.assign(e.stack("zone/last"), ...many));
    await checks(pull, "failure", "action_required", PATIENCE_MS);
    expectOneBoundedComment(pull);
    const rows = summaryOf(pull).match(/^\| `.*/gm);
    expect(rows[0]).toContain("`zone/last` | 0 | 0 | 1 | ⛔");
    expect(summaryOf(pull)).toContain("| **Total** | 499 | 0 | 1 |");
    expect(summaryOf(pull)).toContain(`${500 - rows.length} more stacks left out`);
  },
);
