import { expect, test } from "vitest";
import { branchReviews } from "../../../src/domain/approval/branch-review-rules.ts";
import { confirmedLastPush } from "../../../src/domain/approval/last-push.ts";
import { toMessage } from "../../../src/domain/blockers/blocker.ts";
import { withCommands } from "../../../src/domain/commands/handle-commands.ts";
import { DOUBT_MS, KEEP_ANNOUNCEMENTS_MS, lagsOf } from "../../../src/domain/github-lag/announcements.ts";
import { mayOverride } from "../../../src/domain/plans/destroy-rules.ts";
import { assess } from "../../../src/domain/pulls/assess.ts";
import { decide } from "../../../src/domain/pulls/decide.ts";
import { lookups } from "../../../src/domain/pulls/lookups.ts";
import { nextWakeTime } from "../../../src/domain/subjects/timers.ts";
import { allBlockers, headlineOf } from "../../../src/server/comments/status.ts";
import { HEAD, samplePlan, sampleContext, sampleStack, NO_BRANCH_RULES } from "../../support/samples.ts";

const approval = (login, more = {}) => ({
  id: 1,
  login,
  verdict: "approved",
  commit: HEAD,
  submittedAt: 2000,
  ...more,
});
const [reviewer, maintainer] = [approval("reviewer"), approval("maintainer")];
const rules = (more) => ({ branchRules: { ...NO_BRANCH_RULES, ...more } });
const agent = (askers, more = {}) => ({
  author: "copilot",
  bot: { autoplan: true, unattributed: false, askers, ...more },
});
const REFUSED = [{ summary: "Hidden.", remedy: "Grant it." }];
const unreadable = (what) => ({ unreadable: { ...NO_BRANCH_RULES.unreadable, [what]: REFUSED } });

function planned(facts, stackRules = {}) {
  const plain = sampleStack("a", 1);
  const stack = { ...plain, rules: { ...plain.rules, ...stackRules } };
  return sampleContext([stack], [{ plan: samplePlan(stack, { add: 1 }) }], { reviews: [reviewer], ...facts });
}

const codes = (context) => allBlockers(assess(context)).map(({ code }) => code);

function decided({ record, repoRecord, facts }, ...requests) {
  const inbox = requests.map(({ at = 3000, author = "reviewer", commentId = 1, ...request }, index) => {
    return { v: 1, id: String(index), commentId, author, at, request: { stacks: [], planId: null, ...request } };
  });
  const subject = { kind: "pull", repositoryId: 1, number: facts.number };
  const snapshot = {
    subject,
    record: withCommands(record, inbox),
    repoRecord,
    facts,
    seed: "s",
    heartbeats: new Map(),
  };
  return { ...decide(snapshot, 0), facts, now: 0 };
}

const owners = (names, members, more = {}) => ({
  reviewers: [{ source: "code-owners", names, file: "a/main.tf", needed: 1, members, ...more }],
});
const pushed = (by, at = 1000) => ({ ...rules({ lastPushApproval: true }), lastPush: { by, at } });

test.each([
  ["no rule", {}, undefined],
  ["a count that is met", { ...rules({ approvals: 2 }), reviews: [reviewer, maintainer] }, undefined],
  ["a count that is not", rules({ approvals: 2 }), "requires 2 approvals, and has 1"],
  ["one person twice", { ...rules({ approvals: 2 }), reviews: [reviewer, reviewer] }, "has 1"],
  ["an outsider", { ...rules({ approvals: 2 }), reviews: [reviewer, approval("nobody")] }, "no write access"],
  [
    "a bot that GitHub counts",
    { ...rules({ approvals: 2, approvedByGitHub: true }), reviews: [reviewer, { ...maintainer, byBot: true }] },
    "is a bot",
  ],
  [
    "an approval after the command",
    { ...rules({ approvals: 1 }), reviews: [{ ...reviewer, submittedAt: 4000 }] },
    "has 0",
  ],
  ["a dismissal", { ...rules({ approvals: 1 }), reviews: [reviewer, { ...reviewer, verdict: "dismissed" }] }, "has 0"],
  ["GitHub's own verdict", { reviewRequired: true }, "still require a review"],
  ["another's push", pushed("author"), undefined],
  ["the approver's own push", pushed("reviewer"), "which `reviewer` made"],
  ["an approval moved onto a later push", pushed("author", 2500), "last push"],
  ["an unknown pusher", pushed(null), "does not show who"],
  ["an unknown pusher and two approvers", { ...pushed(null), reviews: [reviewer, maintainer] }, undefined],
  ["an owner's approval", rules(owners(["acme/sre"], ["reviewer"])), undefined],
  ["another's approval", rules(owners(["acme/sre"], [])), "`a/main.tf`: `acme/sre`"],
  ["an owner who asked", { ...rules(owners(["reviewer"], ["reviewer"])), ...agent(["reviewer"]) }, "code owner"],
  ["the author as sole owner", rules(owners(["author"], [])), "code owner"],
  ["the same, approved by GitHub", rules({ ...owners(["author"], []), approvedByGitHub: true }), undefined],
  ["half a team's count", rules(owners(["acme/sre"], ["reviewer"], { source: "ruleset", needed: 2 })), "2 approvals"],
  ["hidden rulesets", rules(unreadable("reviews")), "Hidden."],
])("the branch's reviews, with %s", (_, facts, expected) => {
  const summaries = branchReviews(planned(facts).facts, 3000).map((blocker) => toMessage(blocker).summary);
  expect(summaries).toEqual(expected === undefined ? [] : [expect.stringContaining(expected)]);
});

const result = (state, more = {}) => ({ kind: "run", id: 1, name: "lint", appId: 7, state, ...more });
const lint = (results, more = {}) => ({ checks: [{ name: "lint", appId: null }], checked: ["lint"], results, ...more });
const PINNED = { checks: [{ name: "lint", appId: 7 }] };

test.each([
  ["a green check", lint([result("passed")]), undefined, []],
  ["a red one", lint([result("failed")]), undefined, ["check-failed"]],
  ["a running one", lint([result("pending")]), undefined, ["check-pending"]],
  ["none", lint([]), undefined, ["check-missing"]],
  [
    "a red status beside a green run",
    lint([result("passed"), result("failed", { kind: "status" })]),
    undefined,
    ["check-failed"],
  ],
  ["another App's green", lint([result("passed", { appId: 8 })], PINNED), undefined, ["check-missing"]],
  ["the same, named in the file", lint([result("passed", { appId: 8 })], PINNED), ["lint"], ["check-missing"]],
  ["another App's red", lint([result("passed"), result("failed", { appId: 8 })], PINNED), undefined, []],
  ["a red one that the file waives", lint([result("failed")]), [], []],
  ["one that only the file names", lint([result("failed")], { checked: ["lint", "e2e"] }), ["e2e"], ["check-missing"]],
  ["one that was not looked for", lint([result("passed")]), ["e2e"], ["rules-unread"]],
  ["hidden statuses and a green run", lint([result("passed")], unreadable("statuses")), undefined, []],
  ["hidden statuses and no run", lint([], unreadable("statuses")), undefined, ["rules-unreadable"]],
  ["a hidden rule", unreadable("checks"), undefined, ["rules-unreadable"]],
  ["a hidden rule that the file waives", unreadable("checks"), [], []],
  ["a required workflow", { workflows: ["ci.yml"] }, undefined, ["rules-unreadable"]],
  ["the same, with its checks named", lint([result("passed")], { workflows: ["ci.yml"] }), ["lint"], []],
])("required checks, with %s", (_, branch, requireChecks, expected) => {
  const context = planned(rules(branch), { requireChecks });
  expect(codes(context)).toEqual(expected);
  expect(headlineOf(assess(context)).headline.includes("ready")).toBe(expected.length === 0);
  if (expected[0] === "rules-unread") return;
  const { progress } = decided(context, { kind: "apply" }).record.commands[0];
  expect(progress.answer?.blockers.map(({ code }) => code) ?? []).toEqual(expected);
});

test.each([
  ["a newer red run", result("passed"), result("failed", { id: 2 }), KEEP_ANNOUNCEMENTS_MS],
  ["a re-run's start", result("passed"), result("pending", { id: 2 }), KEEP_ANNOUNCEMENTS_MS],
  [
    "a red status of its name",
    result("passed"),
    result("failed", { kind: "status", name: "Lint" }),
    KEEP_ANNOUNCEMENTS_MS,
  ],
  ["another App's red run", result("passed", { id: 2 }), result("failed", { appId: 8 }), KEEP_ANNOUNCEMENTS_MS],
  ["that run's turning red", result("passed"), result("failed"), DOUBT_MS],
  ["that run's end", result("pending"), result("passed"), DOUBT_MS],
  ["a newer green run", result("failed"), result("passed", { id: 2 }), DOUBT_MS],
  ["that run's start", result("passed"), result("pending"), undefined],
  ["an older red run", result("passed", { id: 2 }), result("failed"), undefined],
  ["a check that nobody requires", result("passed"), result("failed", { id: 2, name: "docs" }), undefined],
])("how long a read of a check waits for %s", (_, read, said, waitMs) => {
  const heard = [{ kind: "check", sha: HEAD, result: said, seenAt: 0 }];
  const lags = lagsOf(planned(rules(lint([read]))).facts, { reviews: true }, heard, 0);
  expect(lags.map(({ until }) => until)).toEqual(waitMs === undefined ? [] : [waitMs]);
});

test("rules are read only when they can matter, and until then nothing is ready, refused or applied", () => {
  const context = planned({ branchRules: null }, { approvals: 2 });
  expect(lookups(context.record).rulesAfter).toBe(2);
  expect(lookups(sampleContext([sampleStack("a", 1)], []).record).rulesAfter).toBeNull();
  expect(codes(context)).toEqual(["needs-approval"]);
  expect(codes(planned({ branchRules: null }))).toEqual(["rules-unread"]);
  const { record } = decided(planned({ branchRules: null }), { kind: "apply" });
  expect([record.commands[0].progress.kind, lookups(record).rulesAfter]).toEqual(["pending", 0]);
});

test("an unmet check is polled ever less often, and a met one not at all", () => {
  const looks = (state) => {
    const { record } = decided(planned(rules(lint([result(state)])), { planTtlMs: 1e9 }));
    return [0, 30, 60, 120].map((now) => nextWakeTime(record, 30, now));
  };
  expect([looks("pending"), looks("passed")]).toEqual([
    [30, 60, 120, 240],
    [1e9, 1e9, 1e9, 1e9],
  ]);
});

test.each([
  ["another asked", agent(["maintainer"]), [reviewer], true],
  ["the approver asked", agent(["reviewer"]), [reviewer], false],
  ["askers are unread", agent(null), [reviewer, maintainer], false],
  ["nobody is named for an agent", agent([], { unattributed: true }), [reviewer], false],
  ["nobody is named, and two approve", agent([], { unattributed: true }), [reviewer, maintainer], true],
  ["nobody asks such a bot", agent([]), [reviewer], true],
])("a bot's pull request, where %s", (_, facts, reviews, ready) => {
  expect(codes(planned({ ...facts, reviews }))).toEqual(ready ? [] : ["needs-approval"]);
});

test("a maintainer who asked the agent cannot lift the destroy limit", () => {
  const may = (askers) => mayOverride(planned(agent(askers)).facts, sampleStack("a", 1), "maintainer").length === 0;
  expect([may(["reviewer"]), may(["maintainer"]), may(null)]).toEqual([true, false, false]);
});

test("a push that was read gives way to a later one of the same commit that was announced", () => {
  const { facts } = planned({ lastPush: { by: "bot", at: 1000 } });
  const [away, back] = [
    { kind: "pull", at: 2000, before: HEAD, head: "c" },
    { kind: "pull", at: 4000, before: "c", head: HEAD },
  ];
  const confirmed = [[], [back], [away, back]].map((heard) => confirmedLastPush(facts, heard)?.at);
  expect(confirmed).toEqual([1000, 4000, undefined]);
});

const UNLISTED = { ...agent([], { autoplan: false }), updatedAt: 2000 };

test.each([
  ["nothing", [], {}, false],
  ["/plan", [{ kind: "plan" }], {}, true],
  ["/plan STACK", [{ kind: "plan", stacks: ["a"] }], {}, true],
  ["/plan of no stack", [{ kind: "plan", stacks: ["typo"] }], {}, false],
  ["an outsider's /plan", [{ kind: "plan", author: "nobody" }], {}, false],
  ["the re-run button", [{ kind: "plan", commentId: null }], {}, false],
  ["/apply", [{ kind: "apply" }], {}, false],
  ["a /plan in the second of the push", [{ kind: "plan", at: 2000 }], {}, false],
  ["a /plan before the head was seen", [{ kind: "plan" }], { updatedAt: 3000 }, false],
  ["the same, after its push", [{ kind: "plan" }], { updatedAt: 3000, lastPush: { by: "copilot", at: 1000 } }, true],
])("an unlisted bot's plans, reads of outputs and inspections, after %s", (_, requests, facts, runs) => {
  const [upstream, compared] = [sampleStack("up", 2), sampleStack("c", 3)];
  const plain = sampleStack("b", 4);
  const reader = { ...plain, links: { ...plain.links, reads: [{ state: upstream.state, outputs: null }] } };
  const context = sampleContext([sampleStack("a", 1), reader, compared], [], { ...UNLISTED, ...facts });
  const { discovery } = context.record;
  Object.assign(discovery.result.found, { upstreams: [upstream], compared: [compared.state] });
  const asked = decided(context, ...requests);
  const found = { ...discovery, request: { ...discovery.request, added: asked.record.added } };
  const after = decided({ ...asked, record: { ...asked.record, discovery: found } });
  expect(after.record.runs.map(({ task }) => task.kind).toSorted()).toEqual(runs ? ["inspect", "plan", "read"] : []);
  expect(assess(after).plan).toBe(runs ? "pending" : "failure");
});
