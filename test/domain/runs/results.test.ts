import { expect, test } from "vitest";
import { assess } from "../../../src/domain/pulls/assess.ts";
import { decide } from "../../../src/domain/pulls/decide.ts";
import { emptyRecord } from "../../../src/domain/pulls/pull-request-record.ts";
import { claim, report } from "../../../src/domain/runs/claims.ts";
import { nextWakeTime } from "../../../src/domain/subjects/timers.ts";
import { sampleContext } from "../../support/samples.ts";

const { facts, repoRecord } = sampleContext([], []);
const subject = { kind: "pull", repositoryId: 1, number: facts.number };
const heartbeats = { alive: new Set(), leaseMs: 30_000 };
const queued = () => decide({ subject, record: emptyRecord(), repoRecord, seed: "", facts, heartbeats }, 0).record;

test("an hour without git ends in no verdict: the discovery is tried until it works, and the comment says why", () => {
  let record = queued();
  const attempt = (outcome) => {
    const [{ id, notBefore }] = record.runs;
    const claimant = { runId: id, lease: "lease" };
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

test("a run that no worker takes is looked at less and less often, down to every five minutes", () => {
  const record = queued();
  expect([0, 120_000, 3_600_000].map((now) => nextWakeTime(record, heartbeats.leaseMs, now) - now)).toEqual([
    30_000, 60_000, 300_000,
  ]);
});
