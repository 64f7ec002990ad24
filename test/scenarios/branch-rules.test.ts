import { expect, test } from "vitest";
import { checkTopic } from "../../src/server/store/watches.ts";
import {
  answer,
  approved,
  checks,
  command,
  createApplyGate,
  newRepository,
  reconciled,
  requests,
  statuses,
  summary,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation({ operator: { repos: [{ match: "acme/*", autoplan_bots: ["Renovate[bot]", "copilot"] }] } });

const CI = { id: 77, slug: "ci" };
const OURS = [{ name: "planlock/plan" }, { name: "planlock/apply" }];
const run = (name, state) => ({ kind: "run" as const, name, state, by: CI });
const status = (name, state) => ({ kind: "status" as const, name, state, by: CI });
const reads = (ending) => requests(it).filter(({ route }) => route.endsWith(ending)).length;

test("a ruleset's reviews and checks hold an apply back, though GitHub gives no review decision", async () => {
  const e = await newRepository(it, { ".github/CODEOWNERS": "/a/ @acme/sre\n" });
  it.github.setTeam("acme/sre", ["maintainer"]);
  e.repo.protect("main", {
    classic: { checks: [...OURS, { name: "jenkins" }] },
    rulesets: [[{ name: "lint", appId: CI.id }]],
    reviewRulesets: [{ approvals: 2, ofOrganization: true }, { codeOwners: true }],
  });
  const pull = await e.open(e.stack("a", value("x", 1)));
  await pull.report(run("lint", "failure"));
  await checks(pull, "success", "action_required");
  expect(reads("/rules/branches/{branch}")).toBe(0);

  await approved(pull);
  await summary(pull, "The base branch requires 2 approvals, and has 1");
  const refusal = await command(pull, "author", "/apply");
  for (const reason of [
    "requires 2 approvals",
    "`a/main.tf`: `acme/sre`",
    "`lint` has failed",
    "`jenkins` has not been",
  ])
    expect(refusal).toContain(reason);

  await pull.review("maintainer", "APPROVED");
  await summary(pull, "Planlock: A required check failed");
  await pull.report(run("lint", "neutral"));
  await summary(pull, "Planlock: Waiting for required checks");
  await pull.report(status("Jenkins", "success"));
  await summary(pull, "Planlock: 1 stack ready to apply");
  expect(e.state("a")).toBeUndefined();

  expect(await command(pull, "author", "/apply")).toContain("Applied 1 stack");
  const { grounds } = (await e.audit()).find(({ kind }) => kind === "apply-started");
  expect(grounds.required).toMatchObject({
    approvals: 2,
    reviewers: [{ names: ["acme/sre"], needed: 1, members: ["maintainer"] }],
    checks: [
      { name: "jenkins", appId: null, passed: [{ kind: "status" }] },
      { name: "lint", appId: CI.id, passed: [{ kind: "run" }] },
    ],
  });
});

test("a check that turns red during an /apply stops the stacks that need it, even while reads still show it green", async () => {
  const config = "require_checks: []\nstacks: [{path: b, depends_on: [a], require_checks: [e2e]}]\n";
  const e = await newRepository(it, { "planlock.yml": config });
  e.repo.protect("main", { classic: { checks: [...OURS, { name: "never" }] } });
  const applyGate = await createApplyGate("first");
  const pull = await e.open({ ...e.stack("a", applyGate.code), ...e.stack("b", value("x", 1)) });
  await pull.report(run("e2e", "success"));
  await approved(pull);
  await summary(pull, "2 stacks ready to apply");
  const asked = await pull.comment("author", "/apply");
  await applyGate.entered();
  it.github.lag = ({ route }) => (route.endsWith("/check-runs") ? 4000 : 0);
  await pull.report(run("e2e", "failure"));
  applyGate.open();
  expect(await answer(pull, asked)).toContain("`e2e` has failed");
  expect([e.state("a") !== undefined, e.state("b")]).toEqual([true, undefined]);
});

test("CI's events wake a pull request only when the default branch makes its apply depend on them", async () => {
  const e = await newRepository(it, { "planlock.yml": "require_checks: [lint]\n" });
  const pull = await e.open({ ...e.stack("a", value("x", 1)), "planlock.yml": "require_checks: []\n" });
  const topics = it.database.sql.selectFrom("watches").select("topic").where("repository_id", "=", e.repo.id);
  const watchedChecks = () => topics.where("topic", "like", "check %").execute();
  await checks(pull, "success", "action_required");
  expect(await watchedChecks()).toEqual([]);
  await approved(pull);
  await summary(pull, "Waiting for required checks");
  expect(await watchedChecks()).toEqual([{ topic: checkTopic(pull.head, "lint") }]);
  await pull.report(run("lint", "skipped"));
  // Sooner than the look that makes up for a lost webhook.
  await summary(pull, "ready to apply", 25_000);
});

test("nothing of a bot's pull request runs until a person comments /plan, and each push waits again", async () => {
  const e = await newRepository(it);
  const pull = await e.open(e.stack("a", value("x", 1)), { author: "dependabot[bot]" });
  const plans = async () => (await e.audit()).filter(({ kind }) => kind === "planned").length;
  await checks(pull, "failure", "failure");
  await pull.comment("dependabot[bot]", "/plan");
  await pull.rerun("planlock/plan", "reviewer");
  expect(await command(pull, "reader", "/plan")).toContain("lacks write access");
  await reconciled(it, e.repo, pull);
  await checks(pull, "failure", "failure");
  expect([statuses(pull), await plans()]).toEqual([{ a: "✋ Waiting for `/plan`" }, 0]);

  await command(pull, "reviewer", "/plan");
  await checks(pull, "success", "action_required");

  it.github.delivery = ({ event }) => (event === "issue_comment" ? "hold" : "deliver");
  const overtaken = await pull.comment("reviewer", "/plan");
  await pull.push(e.stack("a", value("x", 2)));
  await checks(pull, "failure", "failure");
  it.github.delivery = () => "deliver";
  await it.github.releaseWebhooks();
  expect(await answer(pull, overtaken)).toContain("may have been pushed after this command");
  expect([statuses(pull), await plans()]).toEqual([{ a: "✋ Waiting for `/plan`" }, 1]);

  const listed = await e.open(e.stack("b", value("x", 1)), { author: "renovate[bot]" });
  await checks(listed, "success", "action_required");
  await checks(await e.open({ "README.md": "new\n" }, { author: "dependabot[bot]" }), "success", "success");
});

test("whoever asked an agent cannot approve its pull request, and nor can a bot", async () => {
  const e = await newRepository(it);
  e.repo.setRole("approver[bot]", "write");
  const pull = await e.open(e.stack("a", value("x", 1)), { author: "Copilot" });
  await pull.leave(
    { event: "assigned", actor: "Copilot", assignee: "colleague" },
    { event: "unassigned", actor: "colleague", assignee: "colleague" },
  );
  await checks(pull, "success", "action_required");
  await pull.review("colleague", "APPROVED");
  await pull.review("approver[bot]", "APPROVED");
  const refusal = await command(pull, "colleague", "/apply");
  for (const reason of ["0 of 1 approval", "`colleague` had `copilot` work on this", "`approver[bot]` is a bot"])
    expect(refusal).toContain(reason);
  await pull.review("reviewer", "APPROVED");
  expect(await command(pull, "colleague", "/apply")).toContain("Applied 1 stack");
  const started = (await e.audit()).find(({ kind }) => kind === "apply-started");
  expect(started).toMatchObject({ approvers: ["reviewer"], grounds: { author: "copilot", askers: ["colleague"] } });
});
