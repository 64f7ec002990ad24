import { expect, test } from "vitest";
import { assess } from "../../../src/domain/pulls/assess.ts";
import { claim, report } from "../../../src/domain/runs/claims.ts";
import { decide } from "../../../src/domain/pulls/decide.ts";
import { emptyDocket } from "../../../src/domain/pulls/pull-request-record.ts";
import { nextLook } from "../../../src/domain/rollouts/timers.ts";
import { sampleSituation } from "../../support/samples.ts";

const { facts, ledger } = sampleSituation([], []);
const subject = { kind: "pull", repositoryId: 1, number: facts.number };
const heartbeats = { alive: new Set(), leaseMs: 30_000 };
const queued = () => decide({ subject, docket: emptyDocket(), ledger, seed: "", facts, heartbeats }, 0).docket;

test("an hour without git ends in no verdict: the discovery is tried until it works, and the comment says why", () => {
  let docket = queued();
  const attempt = (outcome) => {
    const [{ id, notBefore }] = docket.runs;
    const claimant = { runId: id, lease: "lease" };
    docket = claim({ subject, docket, ledger, seed: id }, claimant, facts, notBefore).docket;
    docket = report({ subject, docket, ledger, seed: id }, claimant, outcome, notBefore).docket;
    return assess({ docket, ledger, facts, now: notBefore });
  };
  let assessment;
  while (docket.runs[0].notBefore < 3_600_000)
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
  const docket = queued();
  expect([0, 120_000, 3_600_000].map((now) => nextLook(docket, heartbeats.leaseMs, now) - now)).toEqual([
    30_000, 60_000, 300_000,
  ]);
});
