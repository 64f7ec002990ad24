import { expect, test } from "vitest";
import {
  applied,
  approved,
  checks,
  command,
  newRepository,
  merged,
  planIdOf,
  replanned,
  statuses,
  summary,
  summaryOf,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation();

test("a push reuses the plans that it cannot have changed, and they need a new approval", async () => {
  const e = await newRepository(it);
  const pull = await e.open({ ...e.stack("a", value("x", "one")), ...e.stack("b", value("x", "one")) });
  await approved(pull);
  await summary(pull, "2 stacks ready to apply");
  const [a, b, plannedFrom] = [planIdOf(pull, "a"), planIdOf(pull, "b"), pull.head];

  await pull.push({ ...e.stack("b", value("x", "two")), "README.md": "# Read me\n" });
  await pull.repointReviews();
  await replanned(pull, "b", b);
  await checks(pull, "success", "action_required");
  expect(planIdOf(pull, "a")).toBe(a);
  expect(statuses(pull)).toEqual({ a: "⏳ Needs approval; plan reused", b: "⏳ Needs approval" });
  expect(summaryOf(pull)).toContain("Reused 1 plan from before the push");
  expect(summaryOf(pull)).toContain(`reused from commit \`${plannedFrom.slice(0, 7)}\``);
  expect(await command(pull, "author", "/apply a")).toContain("approved before this plan was published");

  await applied(pull);
  expect([e.deployed("a"), e.deployed("b")]).toEqual([{ x: "one" }, { x: "two" }]);
  const started = (await e.audit()).find(({ kind, stackId }) => kind === "apply-started" && stackId === "a");
  expect(started).toMatchObject({ planId: a, head: pull.head, grounds: { code: { head: plannedFrom } } });
  expect(await merged(pull)).not.toContain("stays held");
});

test("/plan, and a push of a file that no stack is known to read, plan afresh", async () => {
  const e = await newRepository(it);
  const pull = await e.open(e.stack("a", value("x", "one")));
  const first = await replanned(pull, "a");
  const shownAs = () => /<!-- plans \w+ -->/.exec(summaryOf(pull))![0];
  const markers = [shownAs()];
  for (const text of ["# Read me\n", "# Read me again\n"]) {
    await pull.push({ "README.md": text });
    await checks(pull, "success", "action_required");
    expect(summaryOf(pull)).toContain("plan reused");
    markers.push(shownAs());
  }
  // Each reuse dates the comment anew, even one that would read as an earlier one did.
  expect(new Set(markers).size).toBe(3);
  await command(pull, "author", "/plan");
  const second = await replanned(pull, "a", first);
  await pull.push({ "scripts/run.sh": "true\n" });
  await replanned(pull, "a", second);
  expect(summaryOf(pull)).not.toMatch(/reused/i);
});
