import { expect, test } from "vitest";
import {
  applied,
  checks,
  command,
  newRepository,
  merged,
  reconciled,
  requests,
  rowOf,
  summary,
  summaryOf,
  until,
  useInstallation,
  value,
  writes,
} from "../support/scenario.ts";

const it = useInstallation({ database: "postgres" });

test("a merge into a branch that nothing is applied from releases no hold", async () => {
  const e = await newRepository(it);
  await e.repo.commit("feature", { "notes.txt": "" });
  const first = await e.open(e.stack("a", value("x", "new")));
  await applied(first);
  await first.retarget("feature");
  await summary(first, /onto `feature`[^]*Applied/);
  expect(await merged(first)).toContain("`a` stays held");
  await summary(await e.open(e.stack("a", value("y", 1))), `waiting for #${first.number}`);
});

test("a pull request that was branched from another is not blamed for it", async () => {
  const e = await newRepository(it);
  const first = await e.open(e.stack("a", value("x", 1)), { branch: "first" });
  await e.repo.commit("second", e.stack("b", value("x", 1)), { from: "first" });
  const second = await e.repo.openPull({ branch: "second" });
  await applied(first);
  await merged(first);
  await summary(second, "1 stack awaiting approval");
  await applied(second);
  expect(await merged(second)).toContain("Planlock: Merged\n");
});

test("a bypass is reported for a stack that the base gained after the pull request was opened", async () => {
  const e = await newRepository(it, { "modules/m/main.tf": value("x", 1) });
  const pull = await e.open({ "modules/m/main.tf": value("x", 2) });
  await checks(pull, "success", "success");
  await e.repo.commit("main", e.stack("b", 'module "m" {\n  source = "../modules/m"\n}\n'));
  await checks(pull, "success", "action_required");
  expect(await merged(pull, { bypass: true })).toMatch(/`b`.*has not been applied/);
});

test("the warning of an unlocked change ends when that change merges", async () => {
  const e = await newRepository(it);
  await e.repo.commit("main", e.stack("a"));
  const first = await e.open({ "a/x.tf": value("x", 1) });
  await applied(first);
  const second = await e.open({ "a/y.tf": value("y", 1) });
  await command(second, "maintainer", "/unlock a");
  await summary(second, `may revert #${first.number}`);
  await summary(first, "No changes");
  await checks(first, "success", "success");
  await merged(first);
  await until("the warning is gone", () => rowOf(second, "a")?.[3] === "⏳ Needs approval");
  expect(summaryOf(second)).not.toContain("may revert");
});

test("a merge that changes no plan, but might have, writes only to the green checks, and reads the tip again for free", async () => {
  it.github.misbehave(false);
  const e = await newRepository(it);
  const pull = await e.open({ "notes.txt": "" });
  await checks(pull, "success", "success");
  await reconciled(it, e.repo, pull);
  it.github.traffic.length = 0;
  await e.repo.commit("main", { "planlock.yml": "max_destroy: 3\n" });
  await until("the checks are withdrawn and given again", () => writes(it).length >= 4);
  await reconciled(it, e.repo, pull);
  const written = writes(it).map(({ responseBody }) => [responseBody.name, responseBody.conclusion]);
  expect(written).toEqual([
    ["planlock/apply", null],
    ["planlock/plan", null],
    ["planlock/apply", "success"],
    ["planlock/plan", "success"],
  ]);
  const reads = requests(it).filter(({ method, route }) => method === "GET" && route.endsWith("/git/ref/{ref}"));
  expect([reads[0].status, reads.at(-1).status]).toEqual([200, 304]);
});

test("a review past a full first page is seen, though that page has not changed", async () => {
  it.github.misbehave(false);
  const e = await newRepository(it);
  const pull = await e.open(e.stack("a", value("x", 1)));
  await checks(pull, "success", "action_required");
  it.github.delivery = () => "drop";
  for (let count = 0; count < 100; count++) await pull.review("reviewer", "APPROVED");
  it.github.delivery = () => "deliver";
  await reconciled(it, e.repo, pull);
  await pull.review("colleague", "CHANGES_REQUESTED");
  expect(await command(pull, "author", "/apply")).toContain("`colleague` has requested changes");
});
