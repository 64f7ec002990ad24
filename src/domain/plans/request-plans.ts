import { isDeepStrictEqual } from "node:util";
import { tally } from "../approval/approval-rules.ts";
import { stateEntry } from "../holds/repository-record.ts";
import type { PullFacts } from "../pulls/facts.ts";
import { isPlanning, type AffectedStack } from "../pulls/stack-status.ts";
import { stateOf, type TaskOf } from "../runs/run.ts";
import type { Discovery } from "../stacks/discovery.ts";
import { audit, keepRuns, type Draft } from "../subjects/draft.ts";
import { bindingOf, upstreamValuesOf } from "./binding.ts";

function planTask(draft: Draft, affected: AffectedStack): TaskOf<"plan">[] {
  const { stack, previewOnly: preview, upstreamStatus } = affected;
  const given = upstreamValuesOf(upstreamStatus)?.given;
  if (given === undefined || affected.undecided || !isPlanning(affected)) return [];
  const { starts } = stateEntry(draft.repoRecord, stack.state);
  return [{ kind: "plan", stack, binding: bindingOf(draft, stack, upstreamStatus), starts, preview, given }];
}

/** Keeps one run going for each stack that lacks a valid plan, and none for any other. */
export function requestPlans(draft: Draft, found: Discovery, all: readonly AffectedStack[]): void {
  const { record, repoRecord } = draft;
  const wanted = all.flatMap((affected) => planTask(draft, affected));
  keepRuns(
    draft,
    "plan",
    wanted,
    (going, fresh) => isDeepStrictEqual(going.binding, fresh.binding) && (!going.preview || fresh.preview),
  );

  // A held target is missing from discovery until its list has been read.
  const affected = new Set([...found.stacks.map(({ state }) => state), ...record.runs.map(stateOf)]);
  for (const state of Object.keys(record.entries)) {
    const held = stateEntry(repoRecord, state).hold?.pull === draft.subject.number;
    if (!affected.has(state) && !held) delete record.entries[state];
  }
}

/** Audits each review once, for the plans that it first counted for. */
export function auditApprovals(draft: Draft, facts: PullFacts, all: readonly AffectedStack[]): void {
  const audited = new Set(draft.record.auditedReviews);
  const now = new Set(audited);
  for (const { stack, plan } of all) {
    if (plan === undefined || plan.preview || !plan.summary.hasChanges) continue;
    for (const review of tally(facts, stack, plan).counted) {
      if (audited.has(review.id)) continue;
      now.add(review.id);
      audit(draft, { kind: "approved", actor: review.login, stackId: stack.id, planId: plan.id });
    }
  }
  draft.record.auditedReviews = [...now];
}
