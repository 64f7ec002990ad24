import { expect, test } from "vitest";
import {
  checks,
  command,
  newRepository,
  resource,
  summary,
  summaryOf,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation({ rateLimits: {}, env: { PLANLOCK_LEASE_SECONDS: "5" } });

function expectOneBoundedComment(pull) {
  expect(pull.comments()).toHaveLength(1);
  expect(Buffer.byteLength(summaryOf(pull))).toBeLessThan(65_000);
}

test("10,000 resources in one stack give one bounded comment that says what it leaves out", async () => {
  const e = await newRepository(it);
  const pull = await e.open(e.stack("big", resource("x", "count = 10000")));
  await checks(pull, "success", "action_required", 110_000);
  expectOneBoundedComment(pull);
  const listed = summaryOf(pull).match(/^\+ create/gm).length;
  expect(summaryOf(pull)).toContain("| `big` | 10000 | 0 | 0 |");
  expect(summaryOf(pull)).toContain(`${(10_000 - listed).toLocaleString("en-US")} more changes left out`);
});

// Planning all 500 takes minutes, so they are cancelled once the one that destroys has been found.
test("500 stacks give one bounded comment, with the blocked stack first", async () => {
  const e = await newRepository(it);
  const pathOf = (index) => `live/europe-west/accounts/team-${String(index).padStart(3, "0")}`;
  await e.deploy(e.stack(pathOf(5), value("x", 1)));
  const many = Array.from({ length: 500 }, (_, index) => e.stack(pathOf(index), index === 5 ? "" : value("x", 1)));
  const pull = await e.open(Object.assign({}, ...many));
  const text = await summary(pull, "Over `max_destroy`");
  expectOneBoundedComment(pull);
  const rows = text.match(/^\| `.*/gm);
  expect(rows[0]).toContain(`\`${pathOf(5)}\` | 0 | 0 | 1 | ⛔`);
  expect(text).toMatch(/\| \*\*Total\*\* \| \d+ \| 0 \| 1 \| \d+ stacks not counted \|/);
  expect(text).toContain(`${500 - rows.length} more stacks left out`);
  await checks(pull, "pending", "pending");
  expect(await command(pull, "author", "/cancel")).toMatch(/Cancelled 4\d\d runs/);
  await checks(pull, "failure", "failure");
});
