import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { serverSettings } from "../../../../src/config/environment/server-settings.ts";
import { DEFAULT_LIMITS } from "../../../../src/config/operator/allowlist.ts";
import { branchReviews } from "../../../../src/domain/approval/branch-review-rules.ts";
import { mayApply } from "../../../../src/domain/approval/commenter-rules.ts";
import { requiredChecks } from "../../../../src/domain/approval/required-check-rules.ts";
import { toMessage } from "../../../../src/domain/blockers/blocker.ts";
import { GitHubApp } from "../../../../src/server/github/client/app.ts";
import { GitHubLagging } from "../../../../src/server/github/client/failures.ts";
import { createProbot } from "../../../../src/server/github/client/probot.ts";
import { readDefaultFile } from "../../../../src/server/github/reads/files.ts";
import { readFacts } from "../../../../src/server/github/reads/pulls.ts";
import { PERMISSIONS, startWorld } from "../../../demo/github/world.ts";
import { sampleStack } from "../../../support/samples.ts";

const ASKED = {
  logins: [],
  teams: [],
  reviews: true,
  rulesAfter: 0,
  checks: { named: [], ofBranch: true },
  planAsked: false,
};
const STACK = sampleStack("a", 1);
const CI = { id: 77, slug: "ci" };

/** Reads a new repository's pull requests as a server does. */
async function start({ files = {}, isPublic = false, ...options } = {}) {
  const { github, expectClean } = await startWorld(options);
  const repo = await github.createRepository({
    owner: "acme",
    name: "live",
    files: { "a/x.tf": "# x\n", ...files },
    isPublic,
  });
  for (const login of ["reviewer", "colleague"]) repo.setRole(login, "write");
  const own = {
    DATABASE_URL: "postgres://localhost/planlock",
    REDIS_URL: "redis://localhost",
    PLANLOCK_KEY: randomBytes(32).toString("hex"),
  };
  const { value: settings } = serverSettings({ ...github.environment, ...own });
  const app = new GitHubApp(await createProbot(settings), settings, {
    pause: async () => {},
    pauseLeft: async () => 0,
  });
  const { id, installationId, owner, name } = repo;
  const api = app.repository(
    { id, installationId, owner, name },
    { limits: DEFAULT_LIMITS, modules: [], scheduledBots: ["nightly"] },
  );
  const facts = (pull, asked = {}) => readFacts(api, pull.number, { ...ASKED, ...asked });
  let branches = 0;
  return {
    github,
    repo,
    api,
    facts,
    expectClean,
    open: (more = {}) => repo.openPull({ branch: `b${++branches}`, files: { "a/y.tf": "" }, ...more }),
    /** Every reason, as one text. */
    unmet: async (pull) => {
      const read = await facts(pull);
      return [...branchReviews(read), ...requiredChecks(read, STACK)]
        .map(toMessage)
        .map((each) => `${each.summary} ${each.remedy}`)
        .join("\n");
    },
  };
}

test("each kind of review rule is read, from classic protection and from rulesets", async () => {
  const owners = "* @reviewer\n/a/x.tf @acme/sre\n";
  const { github, repo, open, unmet, expectClean } = await start({
    files: { CODEOWNERS: owners, "docs/CODEOWNERS": "* @x" },
  });
  github.setTeam("acme/sre", ["colleague"], ["reviewer"]);
  const pull = await open({ files: { "a/x.tf": null, "moved/x.tf": "# x\n", CODEOWNERS: "* @reviewer\n" } });
  await pull.push({ "b.tf": "" }, "reviewer");
  await pull.review("reviewer", "APPROVED");
  const team = (patterns, needed = 1, name = "acme/sre") => ({
    reviewRulesets: [{ teams: [{ team: name, patterns, needed }] }],
  });
  const unmetByOne = [
    [{ classic: { checks: [], reviews: { approvals: 2 } } }, /requires 2 approvals/],
    [{ classic: { checks: [], reviews: { codeOwners: true } } }, /owner of `a\/x.tf`: `acme\/sre`/],
    [{ reviewRulesets: [{ approvals: 1 }, { approvals: 2, ofOrganization: true }] }, /requires 2 approvals/],
    [{ reviewRulesets: [{ codeOwners: true }] }, /owner of `a\/x.tf`: `acme\/sre`/],
    [{ reviewRulesets: [{ lastPushApproval: true }] }, /which `reviewer` made/],
    [team(["moved/"]), /1 approval from `acme\/sre` for `moved\/x.tf`/],
  ] as const;
  for (const [protection, expected] of [
    ...unmetByOne,
    [{}, /^$/],
    [team(["*.tf", "!*.tf"]), /^$/],
    [team(["*"], 0), /^$/],
    [team(["*"], 1, "acme/gone"), /no team of `acme`/],
  ] as const) {
    repo.protect("main", protection);
    expect(await unmet(pull)).toMatch(expected);
  }
  await pull.review("colleague", "APPROVED");
  for (const [protection] of unmetByOne) {
    repo.protect("main", protection);
    expect(await unmet(pull)).toBe("");
  }
  expectClean();
});

test("a new owner and a new file count while reads of them lag, however many files there are", async () => {
  const { github, repo, open, unmet } = await start({ files: { ".github/CODEOWNERS": "/z/ @colleague\n" } });
  repo.protect("main", { reviewRulesets: [{ codeOwners: true }] });
  const many = Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`m/${index}.tf`, ""]));
  const [small, large] = [await open(), await open({ files: many })];
  const lagOn = (pattern) => (github.lag = ({ route }) => (pattern.test(route) ? 60_000 : 0));
  expect([await unmet(small), await unmet(large)]).toEqual(["", ""]);

  lagOn(/files$/);
  for (const pull of [small, large]) await pull.push({ "z/main.tf": "" });
  expect(await unmet(small)).toMatch(/owner of `z\/main.tf`/);
  expect(await unmet(large)).toMatch(/does not list this commit's changed files yet/);
  lagOn(/trees|contents/);
  expect(await unmet(large)).toMatch(/owner of `z\/main.tf`/);
  await repo.commit("main", { ".github/CODEOWNERS": "/a/ @colleague\n" });
  await expect(unmet(small)).rejects.toThrow(GitHubLagging);
  github.lag = undefined;
  expect(await unmet(small)).toMatch(/owner of `a\/y.tf`/);
  await repo.commit("main", { ".github/CODEOWNERS": { symlink: "../OWNERS" } });
  expect(await unmet(small)).toMatch(/plain file/);
});

test("a GitHub without rulesets has none, and one that hides them blocks", async () => {
  const { github, repo, open, unmet, facts } = await start();
  const pull = await open();
  for (const noRulesets of ["plan", "old-server"] as const) {
    repo.protect("main", { noRulesets });
    expect(await unmet(pull)).toBe("");
  }
  repo.protect("main", {});
  for (const [ending, fault, permission] of [
    ["/rules/branches/{branch}", { status: 403 }, "metadata"],
    ["/rules/branches/{branch}", { status: 404 }, "metadata"],
    ["/rules/branches/{branch}", { status: 404, headers: { "x-github-enterprise-version": "3.19.0" } }, "metadata"],
    ["{repo}/branches/{branch}", { status: 403 }, "contents"],
    ["{repo}/branches/{branch}", { status: 200, body: { protected: true } }, "contents"],
  ] as const) {
    github.fault = ({ route }) => (route.endsWith(ending) ? fault : undefined);
    expect(await unmet(pull)).toMatch(new RegExp(`^GitHub does not show .* \`${permission}: read\``));
  }
  github.fault = undefined;

  github.lag = ({ route }) => (route === "/graphql" ? 60_000 : 0);
  await pull.review("reviewer", "APPROVED");
  await expect(facts(pull)).rejects.toThrow(GitHubLagging);
});

test("the newest result of a required check counts, from the App that the rule names", async () => {
  const { repo, open, unmet, expectClean } = await start();
  const pull = await open();
  const run = (state, by = CI) => ({ kind: "run", state, by });
  const status = (state, by = CI) => ({ kind: "status", state, by });
  const hidden = { ...CI, slug: "hidden", isPrivate: true };
  const cases = [
    ...["success", "neutral", "skipped"].map((state) => [[run("failure"), run(state)], /^$/]),
    ...["failure", "cancelled", "timed_out", "action_required"].map((state) => [
      [run("success"), run(state)],
      /has failed/,
    ]),
    [[run("success"), run("pending")], /has not finished/],
    [[run("failure"), run("success", { id: 8, slug: "other" })], /has failed/],
    [[status("pending"), status("success")], /^$/],
    [[status("success"), status("error")], /has failed/],
    [[status("success", "author")], /must come from the App with the id 77/],
    [[status("success", { ...hidden, hasLogo: true })], /^$/],
    [[status("success", hidden)], /must come from the App/],
  ];
  for (const [index, [reports, expected]] of cases.entries()) {
    const name = `check ${index}`;
    repo.protect("main", { rulesets: [[{ name, appId: CI.id }, { name: "planlock/apply" }]] });
    for (const report of reports) await pull.report({ ...report, name });
    expect(await unmet(pull), name).toMatch(expected);
  }
  expectClean();
});

test("an App without `statuses: read` goes by check runs, and names the permission where there is none", async () => {
  const { statuses: _, ...permissions } = PERMISSIONS;
  const { repo, open, unmet } = await start({ permissions, events: [] });
  const pull = await open();
  expect(await unmet(pull)).toBe("");
  repo.protect("main", { classic: { checks: [{ name: "lint" }] } });
  expect(await unmet(pull)).toMatch(/may be a commit status.*`statuses: read`/);
  await pull.report({ kind: "run", name: "lint", state: "success", by: CI });
  expect(await unmet(pull)).toBe("");
});

test("rules cost no request until the head has its approvals", async () => {
  const { github, open, facts } = await start();
  const pull = await open();
  const cost = async () => {
    github.traffic.length = 0;
    const { branchRules } = await facts(pull, { rulesAfter: 1 });
    return [branchRules !== null, github.traffic.filter(({ route }) => !route.startsWith("/app")).length];
  };
  expect(await cost()).toEqual([false, 3]);
  await pull.review("reviewer", "APPROVED");
  expect(await cost()).toEqual([true, 8]);
});

test("who asked a bot is found in whatever trace it left, also after that was changed", async () => {
  const { open, facts, expectClean } = await start();
  const [DEVIN, JULES] = ["devin-ai-integration[bot]", "google-labs-jules[bot]"];
  const started = (actor, app = "copilot-swe-agent") => ({ event: "copilot_work_started", actor, app });
  const assigned = (actor, assignee) => ({ event: "assigned", actor, assignee });
  const committed = (...authors) => ({ event: "committed", authors });
  const described = (editor, text, deletedBy?) => ({ event: "described", editor, text, deletedBy });
  const cases = [
    ["Copilot", "", [started("Ann"), started("bob"), started("cy", "copilot-pull-request-reviewer")], ["ann", "bob"]],
    ["Copilot", "", [assigned("Copilot", "Copilot"), assigned("Copilot", "ann"), assigned("ann", "bob")], ["ann"]],
    ["Copilot", "", [committed("Copilot", "ann"), committed("bob"), committed("Copilot", "cy")], ["ann", "cy"]],
    ["Copilot", "", [committed("Copilot"), { event: "head_ref_force_pushed", actor: "ann" }], ["ann"], "unattributed"],
    [DEVIN, "Requested by: Ann (ann@example.com) (@ann)\ncc @bob", [], ["ann"]],
    [DEVIN, "Requested by: ann@example.com", [], [], "unattributed"],
    [JULES, "*PR created automatically by Jules for task [1](https://example.com) started by @ann*", [], ["ann"]],
    [DEVIN, "Nothing", [described(DEVIN, "Requested by: @ann"), described("ann", "Nothing")], ["ann"]],
    [DEVIN, "", [described(DEVIN, "Requested by: @ann", "ann"), described("ann", "")], ["ann"], "unattributed"],
    [DEVIN, "Requested by: @bob", [described(DEVIN, "Hi"), described("ann", "Requested by: @bob")], [], "unattributed"],
    ["github-actions[bot]", "", [committed("github-actions[bot]")], [], "unattributed"],
    ["claude[bot]", "", [committed("machine", "claude")], ["machine"], "unattributed"],
    ["nightly[bot]", "", [assigned("nightly[bot]", "ann")], []],
    ["renovate[bot]", "", [assigned("renovate[bot]", "ann")], []],
  ];
  for (const [index, [author, body, traces, askers, unattributed]] of cases.entries()) {
    const pull = await open({ author, body });
    await pull.leave(...(traces as []));
    const { bot } = await facts(pull, { logins: ["ann"], rulesAfter: null });
    expect(bot, `case ${index}`).toEqual({ autoplan: false, askers, unattributed: unattributed !== undefined });
  }
  expectClean();
});

test("on a public repository, a listed applier who has left is refused", async () => {
  const { github, repo, open, facts, expectClean } = await start({ isPublic: true });
  repo.setRole("reader", "read");
  github.setTeam("acme/ops", ["member"], ["invited"]);
  const logins = ["left", "invited", "reader", "member", "reviewer"];
  const read = await facts(await open(), { logins, teams: ["acme/ops"] });
  const stack = {
    ...STACK,
    rules: { ...STACK.rules, appliers: ["left", "invited", "reader", "reviewer", "acme/ops"] },
  };
  expect(logins.filter((login) => mayApply(read, stack, login).length === 0)).toEqual(["reader", "member", "reviewer"]);
  expectClean();
});

test("a file is not taken for missing at a commit that GitHub's reads have yet to show", async () => {
  const { github, repo, api } = await start();
  github.lag = ({ route }) => (route.includes("contents") ? 60_000 : 0);
  const commit = await repo.commit("main", { "planlock.yml": "drift: true\n" });
  await expect(readDefaultFile(api, "planlock.yml", commit)).rejects.toThrow(GitHubLagging);
  github.lag = undefined;
  expect(String(await readDefaultFile(api, "planlock.yml", commit))).toBe("drift: true\n");
  expect(await readDefaultFile(api, "planlock.yaml", commit)).toBeUndefined();
});
