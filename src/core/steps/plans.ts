import { isDeepStrictEqual } from "node:util";
import { audit, dropRuns, queueRun, type Draft } from "../draft.ts";
import type { PullFacts } from "../facts.ts";
import { stateEntry } from "../ledger.ts";
import { tally } from "../rules/approval.ts";
import { poolOf, stateOf, type Run, type TaskOf } from "../run.ts";
import { bindingOf, type Standing } from "../standing.ts";

function planTask({ docket, ledger }: Draft, { stack, previewOnly }: Standing): TaskOf<"plan"> {
  const { starts } = stateEntry(ledger, stack.state);
  return { kind: "plan", stack, binding: bindingOf(docket, ledger, stack), starts, preview: previewOnly };
}

/** Keeps one run going for each stack that lacks a valid plan, and none for any other. */
export function wantPlans(draft: Draft, all: readonly Standing[]): void {
  const { docket } = draft;
  const wanted = new Map(
    all.filter(({ status }) => status.kind === "planning").map((each) => [each.stack.state, planTask(draft, each)]),
  );
  const serves = ({ task }: Run): boolean => {
    if (task.kind !== "plan") return false;
    const fresh = wanted.get(task.stack.state);
    if (fresh === undefined || poolOf(task) !== poolOf(fresh)) return false;
    return isDeepStrictEqual(task.binding, fresh.binding) && (!task.preview || fresh.preview);
  };
  dropRuns(draft, (run) => run.task.kind === "plan" && !serves(run));
  const served = new Set(docket.runs.filter(serves).map(stateOf));
  for (const [state, task] of wanted) if (!served.has(state)) queueRun(draft, task);

  const affected = new Set([...all.map(({ stack }) => stack.state), ...docket.runs.map(stateOf)]);
  for (const state of Object.keys(docket.entries)) if (!affected.has(state)) delete docket.entries[state];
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
