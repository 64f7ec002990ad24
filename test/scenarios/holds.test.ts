import { expect, test } from "vitest";
import { baseSubject } from "../../src/domain/subjects/subject.ts";
import {
  answer,
  applied,
  approved,
  checks,
  command,
  conclusions,
  newRepository,
  merged,
  planIdOf,
  reconciled,
  replanned,
  rowOf,
  summary,
  summaryOf,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation({ servers: 2, workers: 2, concurrency: 1 });

async function withStacks(...names) {
  const e = await newRepository(it);
  await e.deploy(Object.assign({}, ...names.map((name) => e.stack(name, value("x", "old")))));
  return e;
}

test("a second pull request waits for the holder, and is planned on the new base when it merges", async () => {
  const e = await withStacks("a");
  const first = await e.open({ ...e.stack("a", value("x", "new")), "a/extra.tf": "# first\n" });
  const second = await e.open({ "a/y.tf": value("y", 1) });
  await approved(second);
  await applied(first);

  await summary(second, `Preview, waiting for #${first.number}`);
  await checks(second, "success", "action_required");
  expect(rowOf(second, "a").slice(0, 3)).toEqual(["1", "1", "0"]);
  expect(await command(second, "author", "/apply")).toContain(`waiting for #${first.number}`);

  await merged(first, { method: "squash" });
  await summary(second, "1 stack awaiting approval");
  expect(rowOf(second, "a").slice(0, 3)).toEqual(["1", "0", "0"]);
  expect(await command(second, "author", "/apply")).toContain("approved before this plan was published");
  await applied(second);
  expect(e.deployed("a")).toEqual({ x: "new", y: 1 });
});

test("a merge that touches the stack or its module voids its plan, and any other leaves it valid", async () => {
  const e = await newRepository(it);
  await e.deploy({
    ...e.stack("a", 'module "m" {\n  source = "../m"\n}\n'),
    "m/main.tf": value("m", 1),
    ...e.stack("b", value("x", 1)),
  });
  const pull = await e.open({ "a/y.tf": value("y", 1) });
  await checks(pull, "success", "action_required");
  let planId = planIdOf(pull, "a");
  for (const touched of ["a/z.tf", "m/z.tf"]) {
    await e.repo.commit("main", { [touched]: value("z", 1) });
    planId = await replanned(pull, "a", planId);
  }
  await approved(pull);
  await summary(pull, "Ready to apply");
  await reconciled(it, e.repo, pull);
  const before = [pull.comments(), e.repo.checkRuns(pull.head)];
  const other = await e.open({ "b/z.tf": value("z", 1) });
  await applied(other);
  await merged(other);
  const tip = await e.repo.tip("main");
  await until("the merge is known not to bear on it", async () => {
    const { cleared } = await it.store.records.record(baseSubject(e.repo.id, "main", true));
    return cleared?.[pull.number]?.tip === tip;
  });
  await reconciled(it, e.repo, pull);
  expect([pull.comments(), e.repo.checkRuns(pull.head)]).toEqual(before);
  expect(await command(pull, "author", `/apply --plan ${planId}`)).toContain("Applied 1 stack");
});

test("of two /apply commands that race for one state, exactly one is accepted", async () => {
  const e = await withStacks("a");
  const pulls = [await e.open({ "a/y.tf": value("y", 1) }), await e.open({ "a/z.tf": value("z", 1) })];
  for (const pull of pulls) await approved(pull);
  const answers = await Promise.all(pulls.map((pull) => command(pull, "author", "/apply")));
  expect(answers.map((text) => text.includes("Applied 1 stack")).toSorted((x, y) => x - y)).toEqual([false, true]);
  expect(Object.keys(e.deployed("a"))).toHaveLength(2);
});

test("holds are taken all at once or not at all, and holders that wait on each other are told", async () => {
  const e = await withStacks("a", "b", "c");
  const first = await e.open({ "a/y.tf": value("y", 1), "c/y.tf": value("y", 1) });
  await approved(first);
  expect(await command(first, "author", "/apply a")).toContain("Applied 1 stack");

  const second = await e.open({ "b/z.tf": value("z", 1), "c/z.tf": value("z", 1) });
  await approved(second);
  expect(await command(second, "author", "/apply b")).toMatch(
    new RegExp(`Refused.*\`c\`.*waiting for #${first.number}`, "s"),
  );
  expect((await e.audit()).filter(({ kind, pull }) => kind === "hold-taken" && pull === second.number)).toEqual([]);

  await second.push({ "c/z.tf": null });
  await applied(second);
  await second.push({ "c/z.tf": value("z", 1) });
  await first.push({ "b/y.tf": value("y", 1) });
  expect(await summary(first, "neither can go on")).toContain("`/unlock b`");
  expect(await summary(second, "neither can go on")).toContain("`/unlock c`");
  await command(second, "maintainer", "/unlock c");
  await summary(first, `waiting for #${second.number}, which holds`);
});

test("/unlock is audited, leaves the former holder unapplied, and warns later plans", async () => {
  const e = await withStacks("a");
  const first = await e.open(e.stack("a", value("x", "new")));
  await applied(first);
  const second = await e.open({ "a/y.tf": value("y", 1) });
  await summary(second, "waiting for");
  expect(await command(second, "author", "/unlock a")).toContain("lacks the maintain or admin role");
  expect(await command(second, "maintainer", "/unlock a it was an experiment")).toContain("no longer holds `a`");
  await summary(second, `Needs approval; may revert #${first.number}`);
  await applied(second);
  expect(e.deployed("a").x).toBe("old");
  await summary(first, `waiting for #${second.number}`);
  expect(conclusions(first.checks())[1]).not.toBe("success");
  expect(await e.audit()).toContainEqual(
    expect.objectContaining({ kind: "unlocked", actor: "maintainer", stackId: "a", detail: "it was an experiment" }),
  );
});

test("plan, /unlock, /apply: a missing plan is never success", async () => {
  const e = await newRepository(it);
  const pull = await e.open({ ...e.stack("a", value("x", 1)), ...e.stack("b", value("x", 1)) });
  await approved(pull);
  expect(await command(pull, "maintainer", "/unlock b")).toContain("names no stack that is held");
  await command(pull, "author", "/apply a");
  await Promise.all(it.workers.map((worker) => worker.end()));
  await command(pull, "maintainer", "/unlock b");
  await checks(pull, "pending", "pending");
  const comment = await pull.comment("author", "/apply");
  await Promise.all(it.workers.map((worker) => worker.start()));
  expect(await answer(pull, comment)).toContain("Refused");
  await checks(pull, "success", "action_required");
  expect(e.state("b")).toBeUndefined();
});

test("a change that was applied and then pushed out of the diff is planned as its own reversal", async () => {
  const e = await withStacks("a");
  const pull = await e.open({ ...e.stack("a", value("x", "new")), ...e.stack("fresh", value("x", 1)) });
  await applied(pull);
  await pull.push({ ...e.stack("a", value("x", "old")), "fresh/main.tf": null, "README.md": "# only this\n" });
  await checks(pull, "failure", "action_required");
  expect([rowOf(pull, "a").slice(0, 3), rowOf(pull, "fresh").slice(0, 3)]).toEqual([
    ["0", "1", "0"],
    ["0", "0", "1"],
  ]);
  await command(pull, "maintainer", `/allow-destroy fresh ${planIdOf(pull, "fresh")}`);
  await applied(pull);
  expect([e.deployed("a"), e.deployed("fresh")]).toEqual([{ x: "old" }, {}]);
  expect(await merged(pull)).not.toContain("stays held");
});

test("closing releases what was never applied, and orphans what was until a reopen or an /unlock", async () => {
  const e = await withStacks("a", "b");
  const first = await e.open({ ...e.stack("a", value("x", "new")), ...e.stack("b", value("x", "new")) });
  await approved(first);
  await command(first, "author", "/apply a");
  const second = await e.open({ "a/y.tf": value("y", 1), "b/y.tf": value("y", 1) });
  await first.close();
  await summary(first, "`a` stays held");
  await summary(second, "was then closed");
  await until("b is free", () => rowOf(second, "b")[3] === "⏳ Needs approval");

  await first.reopen();
  await summary(second, `waiting for #${first.number}, which holds`);
  await until(
    "a is still applied",
    () => rowOf(first, "a")[3] === "✅ Applied" && rowOf(first, "b")[3] === "🟢 Ready to apply",
  );
  await first.close();
  await summary(first, "`a` stays held");
  expect(await command(first, "maintainer", "/unlock a")).toContain("Accepted");
  await summary(second, "2 stacks awaiting approval");
  expect(summaryOf(first)).not.toMatch(/stays held|planlock:holds/);
});

test("a merge that bypassed the checks is reported, and a hold that it leaves is diverged", async () => {
  const e = await withStacks("a", "b");
  const pull = await e.open(e.stack("a", value("x", "applied")));
  await applied(pull);
  it.github.delivery = ({ action }) => (action === "closed" ? "deliver" : "drop");
  await pull.push({ ...e.stack("a", value("x", "merged")), "b/y.tf": value("y", 1) });
  expect(await merged(pull, { bypass: true })).toContain("`a` stays held");
  it.github.delivery = () => "deliver";
  const warning = await until("it is reported", () =>
    pull.comments().find(({ body }) => body.includes("Merged with unapplied changes")),
  );
  expect(warning.body).toMatch(/`a`.*not been applied.*`b`.*not been applied/s);

  const next = await e.open({ "a/z.tf": value("z", 1) });
  await summary(next, "was merged, and Planlock cannot show");
  await command(next, "maintainer", "/unlock a");
  await summary(next, "awaiting approval");
  await applied(next);
  expect(e.deployed("a")).toEqual({ x: "merged", z: 1 });
});

test("a pull request that changes a rule along with a stack releases its hold when it merges", async () => {
  const e = await withStacks("a");
  const pull = await e.open({
    ...e.stack("a", value("x", "new")),
    "planlock.yml": "binary: terraform\nmax_destroy: 3\n",
  });
  await applied(pull);
  expect(await merged(pull)).toMatch(/Planlock: Merged\n(?![^]*stays held)/);
});

test("two open pull requests on one commit share the worse result", async () => {
  const e = await newRepository(it);
  await e.repo.resetBranch("feature", await e.repo.tip("main"));
  const first = await e.open(e.stack("a", value("x", 1)), { branch: "shared" });
  await applied(first);
  const second = await e.repo.openPull({ branch: "shared", base: "feature" });
  await summary(second, "Preview");
  await checks(first, "success", "action_required");
  expect(first.checks()["planlock/apply"].summary).toContain(`that of #${second.number}`);
  await reconciled(it, e.repo, second);
  const runs = e.repo.checkRuns(first.head);
  await reconciled(it, e.repo, first);
  expect(e.repo.checkRuns(first.head)).toEqual(runs);
  await second.close();
  await checks(first, "success", "success");
});

test("a merge queue's commit gets both checks, green only for the inputs that were applied", async () => {
  const e = await withStacks("a", "b");
  const ends = (group, conclusion) =>
    until(`the group's checks are ${conclusion}`, () =>
      conclusions(e.repo.checks(group.head)).every((each) => each === conclusion),
    );
  const [onA, onB] = [await e.open({ "a/y.tf": value("y", 1) }), await e.open({ "b/y.tf": value("y", 1) })];
  await applied(onA);
  await checks(onB, "success", "action_required");

  const early = await e.repo.enqueue([onB, onA]);
  await ends(early, "failure");
  expect(e.repo.checks(early.head)["planlock/apply"].summary).toContain("**`b`**");
  await early.destroy();

  await applied(onB);
  const group = await e.repo.enqueue([onA, onB]);
  await ends(group, "success");
  await group.merge();
  for (const pull of [onA, onB]) expect(await summary(pull, "Planlock: Merged\n")).not.toContain("stays held");
  await until("nothing is left open", async () => (await it.store.watches.watching(e.repo.id)).length === 0);
});
