import { expect, test } from "vitest";
import { setPlanOnly } from "../discovery/atlantis/switch.ts";
import { operatorAt } from "../support/operator.mjs";
import { answer, answersTo, applied, approved, checks, command, newRepository, merged } from "../support/scenario.ts";
import { reconciled, statuses, summary, useInstallation, value } from "../support/scenario.ts";

const it = useInstallation();

test("in plan-only mode neither a queued apply nor a rollback is applied, and a merge is not taken for one", async () => {
  const e = await newRepository(it);
  for (const version of ["one", "two"]) {
    const pull = await e.open(e.stack("app", value("x", version)));
    await applied(pull);
    await merged(pull);
  }
  const queued = await e.open(e.stack("app", value("x", "three")));
  await approved(queued);
  const unheard = await queued.comment("author", "atlantis apply");
  await it.workers[0].end();
  const accepted = await queued.comment("author", "/apply");
  await summary(queued, "Applying");
  expect(answersTo(queued, unheard)).toEqual([]);

  await setPlanOnly(it, true);
  await it.workers[0].start();
  expect(await answer(queued, accepted)).toContain("plan-only mode");
  await summary(queued, "Planlock: Plan-only mode");

  const { pull: rollback } = await (await operatorAt(it, e.repo, "colleague")).rollback("app");
  await approved(rollback);
  expect(statuses(rollback)).toEqual({ app: "👀 Preview" });
  expect(await command(rollback, "maintainer", "/apply")).toContain("plan-only mode");

  // With the other tool's work done, a preview shows no changes, and that is still not Planlock's word.
  await e.applyByHand(e.stack("app", value("x", "three")));
  await command(queued, "author", "/plan");
  await summary(queued, "| `app` | 0 | 0 | 0 | 👀 Preview |");
  await checks(queued, "success", "action_required");
  const before = queued.comments().length;
  expect(await merged(queued, { bypass: true })).toContain("does not know what another tool applied");
  await reconciled(it, e.repo, queued);
  expect(queued.comments()).toHaveLength(before);
  expect((await e.audit()).filter(({ kind }) => kind === "apply-started")).toHaveLength(2);
});
