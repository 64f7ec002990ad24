import { isDeepStrictEqual } from "node:util";
import { stateEntry } from "../holds/repository-record.ts";
import { openSteps } from "../pulls/pull-request-record.ts";
import type { OutcomeOf } from "../runs/outcome.ts";
import type { Run, TaskOf } from "../runs/run.ts";
import { audit, editEntry, type Draft, isDraftOf } from "../subjects/draft.ts";
import type { PlanningKind } from "../subjects/subject-record.ts";
import type { PlanSummary } from "./changes.ts";
import type { Entry, Plan } from "./entry.ts";

/** The same changes to a state that no apply has touched since, on the same head and base branch. */
function isIdentical(earlier: Plan, task: TaskOf<"plan">, summary: PlanSummary): boolean {
  return (
    earlier.binding.revision === task.binding.revision &&
    earlier.starts === task.starts &&
    earlier.summary.fingerprint === summary.fingerprint
  );
}

/** A plan that expired while its `/apply` waited hands the command on to an identical one, unless `--plan` named it. */
function renew(draft: Draft, expired: Plan, plan: Plan): void {
  if (plan.preview || !isDeepStrictEqual(expired.binding, plan.binding)) return;
  for (const { command, step } of openSteps(draft.record)) {
    if (step.planId !== expired.id || (command.request.kind === "apply" && command.request.planId !== null)) continue;
    step.planId = plan.id;
    plan.publishedAt = expired.publishedAt;
  }
}

export function noteChanged(entry: Entry, names: Entry["changedOutputs"]): void {
  const known = entry.changedOutputs;
  entry.changedOutputs = names === "all" || known === "all" ? "all" : [...new Set([...known, ...names])];
}

/** The outputs that a state may have changed already, by hand or under a hold that was unlocked. No plan shows those. */
function changedElsewhere(
  draft: Draft<PlanningKind>,
  earlier: Plan | null,
  task: TaskOf<"plan">,
  summary: PlanSummary,
): Entry["changedOutputs"] {
  if (stateEntry(draft.repoRecord, task.stack.state).unlockedFrom !== null) return "all";
  if (earlier === null || earlier.preview || earlier.binding.digest !== task.binding.digest) return [];
  return earlier.summary.outputs.changed.filter((name) => !summary.outputs.changed.includes(name));
}

export function storePlan(
  draft: Draft<PlanningKind>,
  run: Run,
  task: TaskOf<"plan">,
  { summary, values }: OutcomeOf<"planned">,
): void {
  Object.assign(draft.record.values, values);
  const { stack, binding, starts, given } = task;
  const preview = task.preview || summary.mocked.length > 0;
  const entry = editEntry(draft, stack.state);
  const identical = entry.plan !== null && isIdentical(entry.plan, task, summary) ? entry.plan : undefined;
  entry.halt = null;
  noteChanged(entry, changedElsewhere(draft, entry.plan, task, summary));
  entry.plan = {
    id: run.id,
    binding,
    starts,
    code: stack.code,
    path: stack.path,
    preview,
    given,
    summary,
    plannedAt: draft.now,
    publishedAt: null,
    approvableSince: identical?.approvableSince ?? null,
    allowedBy: identical?.allowedBy ?? null,
    retired: false,
  };
  if (identical !== undefined && isDraftOf(draft, "pull")) renew(draft, identical, entry.plan);
  const detail = { ...(preview && { detail: "preview" }), ...(summary.policy && { policy: summary.policy }) };
  audit(draft, { kind: "planned", stackId: stack.id, planId: run.id, counts: summary.counts, ...detail });
}
