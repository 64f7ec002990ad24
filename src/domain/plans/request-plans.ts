import { isDeepStrictEqual } from "node:util";
import type { Discovery } from "../stacks/discovery.ts";
import { audit, keepRuns, type Draft } from "../pulls/draft.ts";
import type { PullFacts } from "../pulls/facts.ts";
import { stateEntry } from "../holds/repository-record.ts";
import { tally } from "../approval/approval-rules.ts";
import { stateOf, type TaskOf } from "../runs/run.ts";
import { bindingOf, isPlanning, supplyOf, type Standing } from "../pulls/stack-status.ts";

function planTask({ docket, ledger }: Draft, standing: Standing): [string, TaskOf<"plan">][] {
  const { stack, previewOnly: preview, feed } = standing;
  const given = supplyOf(feed)?.given;
  if (given === undefined || standing.undecided || !isPlanning(standing)) return [];
  const { starts } = stateEntry(ledger, stack.state);
  const binding = bindingOf(docket, ledger, stack, feed);
  return [[stack.state, { kind: "plan", stack, binding, starts, preview, given }]];
}

/** Keeps one run going for each stack that lacks a valid plan, and none for any other. */
export function wantPlans(draft: Draft, found: Discovery, all: readonly Standing[]): void {
  const { docket, ledger } = draft;
  const wanted = new Map(all.flatMap((standing) => planTask(draft, standing)));
  keepRuns(
    draft,
    "plan",
    wanted,
    (going, fresh) => isDeepStrictEqual(going.binding, fresh.binding) && (!going.preview || fresh.preview),
  );

  // A held target is missing from discovery until its list has been read.
  const affected = new Set([...found.stacks.map(({ state }) => state), ...docket.runs.map(stateOf)]);
  for (const state of Object.keys(docket.entries)) {
    const held = draft.subject.kind === "pull" && stateEntry(ledger, state).hold?.pull === draft.subject.number;
    if (!affected.has(state) && !held) delete docket.entries[state];
  }
}

/** Audits each review once, for the plans that it first counted for. */
export function auditApprovals(draft: Draft, facts: PullFacts, all: readonly Standing[]): void {
  const audited = new Set(draft.docket.auditedReviews);
  const now = new Set(audited);
  for (const { stack, plan } of all) {
    if (plan === undefined || plan.preview || !plan.summary.hasChanges) continue;
    for (const review of tally(facts, stack, plan).counted) {
      if (audited.has(review.id)) continue;
      now.add(review.id);
      audit(draft, { kind: "approved", actor: review.login, stackId: stack.id, planId: plan.id });
    }
  }
  draft.docket.auditedReviews = [...now];
}
