import { expect, test } from "vitest";
import {
  answer,
  answersTo,
  approved,
  checks,
  command,
  newRepository,
  planGate,
  planIdOf,
  reconciled,
  replanned,
  rowOf,
  summary,
  summaryOf,
  useInstallation,
  value,
} from "../support/scenario.ts";
import { blobIds } from "../support/stored.mjs";

const it = useInstallation();

test("an /apply that arrives before the push event is refused, and never attached to the later plan", async () => {
  const e = await newRepository(it, { "planlock.yml": "approvals: 0\n" });
  const pull = await e.open(e.stack("a", value("x", "first")));
  await checks(pull, "success", "action_required");
  it.github.delivery = ({ event }) => (event === "issue_comment" ? "deliver" : "hold");
  await pull.push(e.stack("a", value("x", "second")));
  const comment = await pull.comment("author", "/apply");
  expect(await answer(pull, comment)).toContain("no plan for the current code");
  await it.github.releaseWebhooks();
  await summary(pull, "Ready to apply");
  await reconciled(it, e.repo, pull);
  expect([e.state("a"), answersTo(pull, comment).length]).toEqual([undefined, 1]);
});

test("an /apply whose webhook is overtaken by a push and its plan is refused", async () => {
  const e = await newRepository(it, { "planlock.yml": "approvals: 0\n" });
  const pull = await e.open(e.stack("a", value("x", "first")));
  await checks(pull, "success", "action_required");
  it.github.delivery = ({ event }) => (event === "issue_comment" ? "hold" : "deliver");
  const comment = await pull.comment("author", "/apply");
  await pull.push(e.stack("a", value("x", "second")));
  await checks(pull, "success", "action_required");
  await it.github.releaseWebhooks();
  expect(await answer(pull, comment)).toContain("published after this command was written");
  expect(e.state("a")).toBeUndefined();
});

test("/apply is refused with no plan, with the stored plan deleted, and with one byte of it changed", async () => {
  const e = await newRepository(it);
  const gate = await planGate();
  const pull = await e.open(e.stack("a", gate.code, value("x", 1)));
  await gate.reached();
  expect(await command(pull, "author", "/apply")).toMatch(/Refused.*no plan/s);
  gate.open();
  await approved(pull);

  const first = planIdOf(pull, "a");
  const { sql } = it.database;
  const isBundle = (id) => (row) => row.and({ kind: "bundle", id });
  expect((await sql.deleteFrom("blobs").where(isBundle(first)).executeTakeFirst()).numDeletedRows).toBe(1n);
  expect(await command(pull, "author", "/apply")).toMatch(/Refused.*Nothing was applied/s);
  const second = await replanned(pull, "a", first);

  const { data } = await sql.selectFrom("blobs").select("data").where(isBundle(second)).executeTakeFirstOrThrow();
  data[data.length >> 1] ^= 1;
  await sql.updateTable("blobs").set({ data }).where(isBundle(second)).execute();
  expect(await command(pull, "author", "/apply")).toMatch(/Refused.*Nothing was applied/s);
  await replanned(pull, "a", second);
  await checks(pull, "success", "action_required");
  expect(e.state("a")).toBeUndefined();
  expect((await e.audit()).map(({ kind }) => kind)).not.toContain("apply-started");
});

test("an approval given while the plan is still running does not count", async () => {
  const e = await newRepository(it);
  const gate = await planGate();
  const pull = await e.open(e.stack("a", gate.code, value("x", 1)));
  await gate.reached();
  await checks(pull, "pending", "pending");
  await pull.review("reviewer", "APPROVED");
  gate.open();
  await checks(pull, "success", "action_required");
  expect(await command(pull, "author", "/apply")).toContain("`reviewer` approved before this plan was published");
  expect(e.state("a")).toBeUndefined();
});

test("a push needs a new approval, even for an identical plan and when GitHub moves the old review onto it", async () => {
  const e = await newRepository(it);
  const pull = await e.open(e.stack("a", value("x", 1)));
  await approved(pull);
  await pull.push({ "a/main.tf": `${e.stack("a", value("x", 1))["a/main.tf"]}# a remark\n` });
  await pull.repointReviews();
  await checks(pull, "success", "action_required");
  expect(await command(pull, "author", "/apply")).toContain("0 of 1 approval");
});

test("a newer push cancels the older plan", async () => {
  const e = await newRepository(it);
  const gate = await planGate();
  const pull = await e.open(e.stack("a", gate.code, value("x", 1), value("y", 1)));
  await gate.reached();
  const old = pull.head;
  await pull.push(e.stack("a", value("x", 2)));
  await checks(pull, "success", "action_required");
  gate.open();
  await reconciled(it, e.repo, pull);
  expect(rowOf(pull, "a")[0]).toBe("1");
  expect(Object.values(e.repo.checks(old)).map(({ conclusion }) => conclusion)).toEqual(["cancelled", "cancelled"]);
  expect((await e.audit()).filter(({ kind }) => kind === "planned")).toHaveLength(1);
});

test("one refusal gives every reason, and the command never fires later", async () => {
  const e = await newRepository(it);
  const pull = await e.open(e.stack("a", value("x", 1)));
  await checks(pull, "success", "action_required");
  await pull.review("reader", "APPROVED");
  const objection = await pull.review("colleague", "CHANGES_REQUESTED");
  pull.reviewDecision = "REVIEW_REQUIRED";
  const refusal = await command(pull, "reader", "/apply");
  for (const reason of [
    "`reader` lacks write access",
    "`reader` has no write access",
    "`colleague` has requested changes",
    "own rules still require a review",
  ]) {
    expect(refusal).toContain(reason);
  }
  expect(await command(pull, "author", "/apply")).toContain("Refused");
  pull.reviewDecision = "APPROVED";
  await pull.dismiss(objection.id);
  await pull.review("reviewer", "APPROVED");
  await summary(pull, "Ready to apply");
  await reconciled(it, e.repo, pull);
  expect(e.state("a")).toBeUndefined();
});

test("a draft and a pull request into a feature branch get previews only", async () => {
  const e = await newRepository(it, { "planlock.yml": "approvals: 0\n" });
  await e.repo.commit("feature", { "planlock.yml": "approvals: 0\napply_branches: [feature]\n" });
  const intoFeature = await e.open({ ...e.stack("a", value("x", 1)) }, { base: "feature" });
  const draft = await e.open({ ...e.stack("b", value("x", 1)), ...e.stack("empty") }, { draft: true });
  for (const [pull, stack, reason] of [
    [intoFeature, "a", "not among the `apply_branches`"],
    [draft, "b", "A draft gets previews only"],
  ]) {
    await checks(pull, "success", "action_required");
    expect(rowOf(pull, stack)).toEqual(["1", "0", "0", "👀 Preview"]);
    expect(await blobIds(it, "log")).toContain(planIdOf(pull, stack));
    expect(await blobIds(it, "bundle")).not.toContain(planIdOf(pull, stack));
    expect(await command(pull, "author", "/apply")).toContain(reason);
    expect(e.state(stack)).toBeUndefined();
  }
  expect(rowOf(draft, "empty")[3]).toBe("👀 Preview");

  await draft.setDraft(false);
  await summary(draft, "1 stack ready to apply");
  expect(await command(draft, "author", "/apply")).toContain("Applied 1 stack");
});

test("a fork that changes a stack runs nothing, passes no check, and is told why", async () => {
  const e = await newRepository(it, { "planlock.yml": "approvals: 0\n" });
  const gate = await planGate();
  const pull = await e.open(e.stack("a", gate.code, value("x", 1)), { fork: true, author: "outsider" });
  await checks(pull, "failure", "failure");
  expect(summaryOf(pull)).toContain("Planlock runs no code from forks");
  for (const text of ["/plan", "/plan a", "/apply"])
    expect(await command(pull, "maintainer", text)).toMatch(/Refused.*fork/s);
  expect(gate.arrivals()).toBe(0);
  await checks(await e.open({ "README.md": "typo\n" }, { fork: true, author: "outsider" }), "success", "success");
});

test("a retarget voids plans and approvals, and a new title changes nothing", async () => {
  const e = await newRepository(it, { "planlock.yml": "apply_branches: [main, release]\n" });
  await e.repo.resetBranch("release", await e.repo.tip("main"));
  const pull = await e.open(e.stack("a", value("x", 1)));
  await approved(pull);
  await summary(pull, "Ready to apply");
  await reconciled(it, e.repo, pull);
  const before = { comments: pull.comments(), runs: e.repo.checkRuns(pull.head) };
  const planId = planIdOf(pull, "a");
  await pull.editTitle("A better title");
  await reconciled(it, e.repo, pull);
  expect({ comments: pull.comments(), runs: e.repo.checkRuns(pull.head) }).toEqual(before);

  await pull.retarget("release");
  await replanned(pull, "a", planId);
  expect(await command(pull, "author", "/apply")).toContain("approved before this plan was published");
});

test("approvers and appliers take users and teams", async () => {
  const e = await newRepository(it, {
    "planlock.yml": "approvers: [acme/Network]\nappliers: [acme/sre, Maintainer]\n",
  });
  it.github.setTeam("acme/network", ["colleague"], ["reviewer"]);
  it.github.setTeam("acme/sre", ["reader"]);
  const pull = await e.open({ ...e.stack("a", value("x", 1)), ...e.stack("b", value("x", 1)) });
  await approved(pull);
  const refusal = await command(pull, "author", "/apply");
  expect(refusal).toContain("`reviewer` is not among the `approvers`");
  expect(refusal).toContain("`author` is not among the `appliers`");
  await pull.review("colleague", "APPROVED");
  expect(await command(pull, "reader", "/apply a")).toContain("Applied 1 stack");
  expect(await command(pull, "maintainer", "/apply b")).toContain("Applied 1 stack");
});

test.each([
  ["a dismissed review", ({ pull, review }) => pull.dismiss(review.id), "0 of 1 approval"],
  ["a reviewer's lost permission", ({ e }) => e.repo.setRole("reviewer", "read"), "`reviewer` has no write access"],
  ["the commander's lost permission", ({ e }) => e.repo.setRole("author", "read"), "`author` lacks write access"],
  ["a merge that touches the stack", ({ e }) => e.repo.commit("main", { "a/more.tf": value("y", 1) }), "went void"],
])("%s counts when the apply is claimed, with no webhook to tell of it", async (_, change, reason) => {
  const e = await newRepository(it);
  const pull = await e.open(e.stack("a", value("x", 1)));
  const review = await approved(pull);
  await it.workers[0].end();
  const comment = await pull.comment("author", "/apply");
  await summary(pull, "Planlock: Applying");
  await reconciled(it, e.repo, pull);
  it.github.delivery = () => "drop";
  await change({ e, pull, review });
  await it.workers[0].start();
  expect(await answer(pull, comment)).toContain(reason);
  expect(e.state("a")).toBeUndefined();
});
