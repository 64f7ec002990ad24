import { expect, test } from "vitest";
import { toMessage } from "../../../src/domain/blockers/blocker.ts";
import { assess } from "../../../src/domain/pulls/assess.ts";
import { answerText } from "../../../src/server/comments/answers.ts";
import { pullChecks } from "../../../src/server/comments/checks.ts";
import { BODY_BUDGET, endedSummary, openSummary } from "../../../src/server/comments/summary.ts";
import { HEAD, NO_COUNTS, samplePlan, sampleContext, sampleStack } from "../../support/samples.ts";

const change = (action, address, more = {}) => ({
  action,
  address,
  attributes: [],
  forcedBy: [],
  remarks: [],
  ...more,
});

function render(context, changes = new Map(), budget = BODY_BUDGET) {
  return openSummary({ assessment: assess(context), head: HEAD, baseRef: "main", changes }, budget);
}

test("stacks in every kind of trouble", async () => {
  const stacks = ["app", "db", "dns", "legacy", "network", "queue"].map((id, index) =>
    sampleStack(id, index + 1, { removed: id === "legacy" }),
  );
  const [app, db, dns, legacy, network, queue] = stacks;
  const error = { code: "plan-error", summary: "`queue/main.tf:4`: Unsupported argument", remedy: "" };
  const binding = { revision: 1, digest: queue.digest, generation: 0, upstream: "", deferred: false, policies: null };
  const context = sampleContext(stacks, [
    { plan: samplePlan(app, { add: 1, change: 1, moves: 1 }) },
    { plan: samplePlan(db, { add: 1, destroy: 1 }) },
    { plan: samplePlan(dns, {}) },
    { plan: samplePlan(legacy, { destroy: 3 }) },
    { plan: samplePlan(network, { change: 1 }, { preview: true }) },
    {
      halt: {
        kind: "plan-failed",
        binding,
        blockers: [error, toMessage({ code: "plan-failed", stack: "queue", runId: "0123456789ab" })],
      },
    },
  ]);
  const hold = { pull: 3, stackId: "network", status: "held", takenAt: 0, apply: null };
  context.repoRecord.states[network.state] = { generation: 0, starts: 0, hold, unlockedFrom: null };
  const changes = new Map([
    [
      "000000000001",
      {
        listed: [
          change("update", "aws_instance.web", { attributes: ["ami", "tags"] }),
          change("create", "aws_eip.web"),
        ],
        omitted: 0,
      },
    ],
    [
      "000000000002",
      {
        listed: [change("replace", "aws_db_instance.main", { attributes: ["engine"], forcedBy: ["engine"] })],
        omitted: 0,
      },
    ],
  ]);
  await expect(render(context, changes)).toMatchFileSnapshot("golden/trouble.md");
  expect(pullChecks(assess(context))).toMatchObject({
    plan: { level: "failure", title: "3 stacks blocked" },
    apply: { level: "failure" },
  });
});

test("an approved plan", async () => {
  const stack = sampleStack("app", 1);
  const reviews = [{ id: 1, login: "reviewer", verdict: "approved", commit: HEAD, submittedAt: 2000 }];
  await expect(
    render(sampleContext([stack], [{ plan: samplePlan(stack, { add: 1 }) }], { reviews })),
  ).toMatchFileSnapshot("golden/ready.md");
});

test("a merge that left a stack unapplied and held", async () => {
  const stacks = [
    { id: "app", finalStatus: "applied", counts: { ...NO_COUNTS, add: 1 } },
    { id: "db", finalStatus: "unapplied", counts: null },
  ];
  const warnings = [
    { code: "merged-unapplied", stackId: "db", summary: "What was merged has not been applied.", remedy: "Apply it." },
  ];
  const holds = [{ pull: 7, stackId: "db", status: "diverged", takenAt: 0, apply: null }];
  await expect(
    endedSummary("merged", { kind: "merged", stacks, warnings, reported: true }, holds, BODY_BUDGET),
  ).toMatchFileSnapshot("golden/merged.md");
});

test.each([
  ["failed", "❌ Apply failed"],
  ["unknown", "❓ Apply outcome unknown"],
  ["applied", "⚠️ Not applied"],
])("a closed pull request whose last apply was %s says %s", (outcome, status) => {
  const stacks = [{ id: "app", finalStatus: "unapplied", counts: null }];
  const holds = [{ stackId: "app", status: "orphaned", apply: { outcome } }];
  expect(endedSummary("closed", { kind: "closed", stacks, warnings: [] }, holds, BODY_BUDGET)).toContain(
    `| ${status} |`,
  );
});

test.each([1, 40, 2000])("%i stacks with long multi-byte names stay under 65,000 bytes everywhere", (count) => {
  const stacks = Array.from({ length: count }, (_, index) => sampleStack(`${index}/${"<界|".repeat(150)}`, index + 1));
  const plans = stacks.map((stack) => samplePlan(stack, { destroy: 5000 }));
  const list = { listed: Array.from({ length: 1000 }, () => change("destroy", "界".repeat(300))), omitted: 4000 };
  const context = sampleContext(
    stacks,
    plans.map((plan) => ({ plan })),
  );
  const changes = new Map(plans.map(({ id }) => [id, list]));
  const assessment = assess(context);
  const blockers = assessment.stacks.flatMap((report) => report.blockers);
  const steps = plans.map(({ id, path }) => ({
    stackId: path,
    planId: id,
    counts: NO_COUNTS,
    result: { kind: "failed", blockers: [{ ...blockers[0], summary: id }] },
  }));
  const command = { author: "author", request: { kind: "apply" } };
  const bodies = [
    render(context, changes),
    "m".repeat(36_000) + render(context, changes, BODY_BUDGET - 36_000),
    ...Object.values(pullChecks(assessment)).map(({ summary }) => summary),
    answerText(command, { kind: "refused", blockers }),
    answerText(command, { kind: "applied", steps, later: steps.map(({ stackId }) => stackId) }),
  ];
  for (const body of bodies) expect(Buffer.byteLength(body)).toBeLessThan(64_900);
  expect(bodies[0]).toContain(`| **Total** | 0 | 0 | ${count * 5000} |`);
  expect(bodies[0]).toContain("left out for lack of room");
});

function withFiles(stack, files) {
  const plan = samplePlan(stack, { add: 1 });
  return { plan: { ...plan, summary: { ...plan.summary, files: { omitted: 0, added: 0, ...files } } } };
}

test("the files that plans changed are named outside the folded sections, as text", () => {
  const stacks = ["app", "db"].map((id, index) => sampleStack(id, index + 1));
  const shared = { path: "deploy.sh", change: "rewritten" };
  const hostile = { path: "a`\n</details> @team [x](y).sh", change: "deleted" };
  const entries = [
    withFiles(stacks[0], { listed: [shared, hostile], added: 2 }),
    withFiles(stacks[1], { listed: [shared, { path: "db/run.sh", change: "mode" }] }),
  ];
  const [open, ...folded] = render(sampleContext(stacks, entries)).split("<details>");
  expect(open.split("\n").filter((line) => line.startsWith("- The plan of"))).toEqual([
    "- The plan of `app` and 1 other stack rewrote `deploy.sh`.",
    "- The plan of `app` deleted ``a`\\u000a</details> @team [x](y).sh``.",
    "- The plan of `db` changed the mode of `db/run.sh`.",
  ]);
  expect(folded.map((section) => section.includes("The plan left 2 new files"))).toEqual([true, false]);
});

test("a plan that changes many files neither overfills the comment nor crowds out another's", () => {
  const stacks = ["a", "b", "c", "d"].map((id, index) => sampleStack(id, index + 1));
  const many = (id) =>
    Array.from({ length: 100 }, (_, index) => ({ path: `${id}/${index}`.padEnd(200, "界"), change: "rewritten" }));
  const entries = stacks.map((stack) =>
    withFiles(
      stack,
      stack.id === "d"
        ? { listed: [{ path: "d/run.sh", change: "rewritten" }] }
        : { listed: many(stack.id), omitted: 7 },
    ),
  );
  const text = render(sampleContext(stacks, entries));
  expect(Buffer.byteLength(text)).toBeLessThan(BODY_BUDGET);
  expect(text).toContain("rewrote `d/run.sh`");
  expect(text).toMatch(/_\d+ more files left out/);
});
