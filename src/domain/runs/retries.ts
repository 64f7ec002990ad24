import { fromProblems, type Blocker, toMessage, type ProblemCode, type BlockerMessage } from "../blockers/blocker.ts";
import { readTheLog } from "../blockers/wordings/runs.ts";
import type { StepResult } from "../commands/command.ts";
import { storeOutputsRun } from "../layers/request-outputs.ts";
import { openSteps } from "../pulls/pull-request-record.ts";
import { storeVerdict } from "../rollouts/probes.ts";
import type { Footprint } from "../stacks/footprint.ts";
import { storeInspection } from "../states/inspections.ts";
import { audit, editEntry, forgetRun, queueRun, type Draft, asDraftOf } from "../subjects/draft.ts";
import type { SubjectKind } from "../subjects/subject.ts";
import type { Problem } from "../text/problem.ts";
import type { Outcome } from "./outcome.ts";
import type { Run, TaskOf } from "./run.ts";

const MAX_RETRY_DELAY_MS = 120_000;
/** For a run that may be what kills its workers, and for an apply, which must not start long after its command. */
export const FEW_ATTEMPTS = 8;
/** About a day: an outage of git or storage says nothing about the code, so it must not end as a verdict on it. */
const MANY_ATTEMPTS = 720;
const MAX_PROBLEMS = 20;

export function listed(code: ProblemCode, problems: readonly Problem[]): Blocker[] {
  const more = problems.length - MAX_PROBLEMS;
  const rest = more > 0 ? [{ summary: `${more} more errors are not listed.`, remedy: "" }] : [];
  return fromProblems(code, [...problems.slice(0, MAX_PROBLEMS), ...rest]);
}

export function endStep(draft: Draft, task: TaskOf<"apply">, result: StepResult): void {
  const { commandId, planId } = task;
  const open = openSteps(draft.record).find(({ command, step }) => command.id === commandId && step.planId === planId);
  const command = draft.record.commands.find(({ id }) => id === commandId);
  if (open !== undefined) open.step.result = result;
  else if (command !== undefined) command.lateResults = [...(command.lateResults ?? []), { planId, result }];
}

/** For a run that changed nothing: a discovery, a plan, or an apply that never started. */
function fail(draft: Draft<SubjectKind>, { id, task }: Run, problems: readonly Problem[], footprint?: Footprint): void {
  const errors = (code: ProblemCode): BlockerMessage[] => listed(code, problems).map(toMessage);
  if (task.kind === "discover") {
    const result = { kind: "failed", blockers: errors("discovery-failed"), ...(footprint && { footprint }) } as const;
    draft.record.discovery = { request: task.request, revision: task.revision, result };
    return;
  }
  const failedRun = { stack: task.stack.id, runId: id };
  switch (task.kind) {
    case "plan": {
      const blockers = [...errors("plan-error"), toMessage({ code: "plan-failed", ...failedRun })];
      const planning = asDraftOf(draft, "pull", "drift");
      editEntry(planning, task.stack.state).halt = { kind: "plan-failed", binding: task.binding, blockers };
      return audit(planning, { kind: "plan-failed", stackId: task.stack.id, runId: id });
    }
    case "probe":
      return storeVerdict(asDraftOf(draft, "pull"), id, task, [], errors("probe-error"));
    case "inspect": {
      const blockers = [toMessage({ code: "inspection-failed", ...failedRun }), ...errors("inspection-error")];
      return storeInspection(asDraftOf(draft, "pull"), task, { kind: "failed", blockers });
    }
    case "read": {
      const blockers = [toMessage({ code: "reading-failed", ...failedRun }), ...errors("reading-error")];
      return storeOutputsRun(asDraftOf(draft, "pull", "drift"), task, { passing: false, blockers });
    }
    case "apply":
      return endStep(asDraftOf(draft, "pull"), task, {
        kind: "refused",
        blockers: [...errors("apply-error"), toMessage({ code: "apply-not-started", runId: id })],
      });
  }
}

/**
 * Queues a run again, or fails it after `limit` attempts. The new id keeps the first worker, if it wakes up, from
 * reporting on the second attempt.
 */
export function retry(draft: Draft<SubjectKind>, run: Run, problem: Problem, limit: number): void {
  forgetRun(draft, run);
  if (run.attempt >= limit) {
    const summary = `${problem.summary} Gave up after ${run.attempt} attempts.`;
    const remedy = run.task.kind === "discover" ? `${problem.remedy} ${readTheLog(run.id)}` : problem.remedy;
    return fail(draft, run, [{ summary, remedy }]);
  }
  const delayMs = run.attempt === 1 ? 0 : Math.min(2 ** run.attempt * 500, MAX_RETRY_DELAY_MS);
  queueRun(draft, run.task, { attempt: run.attempt + 1, setback: problem.summary, notBefore: draft.now + delayMs });
}

export function acceptFailure(draft: Draft<SubjectKind>, run: Run, outcome: Outcome): void {
  if (outcome.kind === "retry")
    return retry(draft, run, outcome.problem, run.task.kind === "apply" ? FEW_ATTEMPTS : MANY_ATTEMPTS);
  if (outcome.kind === "failed") return fail(draft, run, outcome.problems, outcome.footprint);
  const summary = `The worker reported \`${outcome.kind}\` for a \`${run.task.kind}\` run.`;
  fail(draft, run, [{ summary, remedy: "Run the same version of Planlock on every server and worker." }]);
}
