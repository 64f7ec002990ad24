import { expect, test } from "vitest";
import { assess } from "../../../src/domain/pulls/assess.ts";
import { decide } from "../../../src/domain/pulls/decide.ts";
import { emptyRecord } from "../../../src/domain/pulls/pull-request-record.ts";
import { claim, report } from "../../../src/domain/runs/claims.ts";
import { nextWakeTime } from "../../../src/domain/subjects/timers.ts";
import { sampleContext, sampleStack } from "../../support/samples.ts";

const { facts, repoRecord } = sampleContext([], []);
const subject = { kind: "pull", repositoryId: 1, number: facts.number };
const heartbeats = { alive: new Set(), leaseMs: 30_000 };
const queued = () => decide({ subject, record: emptyRecord(), repoRecord, seed: "", facts, heartbeats }, 0).record;

test("an hour without git ends in no verdict: the discovery is tried until it works, and the comment says why", () => {
  let record = queued();
  const attempt = (outcome) => {
    const [{ id, notBefore }] = record.runs;
    const claimant = { runId: id, lease: "lease", tokenId: "token" };
    record = claim({ subject, record, repoRecord, seed: id }, claimant, facts, notBefore).record;
    record = report({ subject, record, repoRecord, seed: id }, claimant, outcome, notBefore).record;
    return assess({ record, repoRecord, facts, now: notBefore });
  };
  let assessment;
  while (record.runs[0].notBefore < 3_600_000)
    assessment = attempt({ kind: "retry", problem: { summary: "Git is down.", remedy: "" } });
  expect(assessment).toMatchObject({ plan: "pending", apply: "pending", delays: [{ summary: "Git is down." }] });
  expect(
    attempt({ kind: "discovered", discovery: { stacks: [], upstreams: [], freezes: [], known: [], notes: [] } }),
  ).toMatchObject({
    apply: "success",
    delays: [],
  });
});

test("a discovery cannot report rules beyond the operator's limits", () => {
  const limits = { ...facts.limits, minApprovals: 2, maxDestroyCeiling: 5 };
  const records = { subject, record: emptyRecord(), repoRecord, seed: "" };
  let { record } = decide({ ...records, facts: { ...facts, limits }, heartbeats }, 0);
  const claimant = { runId: record.runs[0].id, lease: "lease", tokenId: "token" };
  const [loose, strict] = [
    { approvals: 0, maxDestroy: 100 },
    { approvals: 3, maxDestroy: 1 },
  ].map((rules, index) => sampleStack(`s${index}`, index, { rules: { ...sampleStack("", 0).rules, ...rules } }));
  const discovery = { stacks: [loose, strict], upstreams: [], freezes: [], known: [], notes: [] };
  record = claim({ ...records, record }, claimant, facts, 0).record;
  record = report({ ...records, record }, claimant, { kind: "discovered", discovery }, 0).record;
  expect(record.discovery.result.found.stacks.map(({ rules }) => [rules.approvals, rules.maxDestroy])).toEqual([
    [2, 5],
    [3, 1],
  ]);
});

test("a run that no worker takes is looked at less and less often, down to every five minutes", () => {
  const record = queued();
  expect([0, 120_000, 3_600_000].map((now) => nextWakeTime(record, heartbeats.leaseMs, now) - now)).toEqual([
    30_000, 60_000, 300_000,
  ]);
});
