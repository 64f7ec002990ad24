import { fromProblems, type Blocker } from "../blocker.ts";
import type { StepResult } from "../command.ts";
import { openSteps } from "../docket.ts";
import { audit, editEntry, editState, forgetRun, queueRun, type Draft } from "../draft.ts";
import type { Outcome } from "../outcome.ts";
import type { Problem } from "../problem.ts";
import {
  failedApply,
  failedPlan,
  failedReading,
  lacksOutputs,
  readTheLog,
  unknownApply,
  unsavedState,
  unstartedApply,
} from "../recovery.ts";
import type { Run, TaskOf } from "../run.ts";
import { noteChanged, storePlan } from "./planned.ts";
import { storeVerdict } from "./probes.ts";
import { storeReading } from "./readings.ts";
import { reusePlans } from "./reuse.ts";

const MAX_RETRY_DELAY_MS = 120_000;
/** For a run that may be what kills its workers, and for an apply, which must not start long after its command. */
export const FEW_ATTEMPTS = 8;
/** About a day: an outage of git or storage says nothing about the code, so it must not end as a verdict on it. */
const MANY_ATTEMPTS = 720;
const MAX_PROBLEMS = 20;

/** A started apply's outcomes. */
type ApplyOutcome = Extract<Outcome, { kind: "applied" | "apply-failed" | "apply-unknown" }>;

function listed(code: string, problems: readonly Problem[]): Blocker[] {
  const blockers = fromProblems(code, problems.slice(0, MAX_PROBLEMS));
  const more = problems.length - MAX_PROBLEMS;
  return more > 0 ? [...blockers, { code, summary: `${more} more errors are not listed.`, remedy: "" }] : blockers;
}

function endStep(draft: Draft, task: TaskOf<"apply">, result: StepResult): void {
  for (const { command, step } of openSteps(draft.docket)) {
    if (command.id === task.commandId && step.planId === task.planId) step.result = result;
  }
}

/** For a run that changed nothing: a discovery, a plan, or an apply that never started. */
function fail(draft: Draft, { id, task }: Run, problems: readonly Problem[]): void {
  switch (task.kind) {
    case "discover": {
      const result = { kind: "failed", blockers: listed("discovery-failed", problems) } as const;
      draft.docket.discovery = { request: task.request, revision: task.revision, result };
      return;
    }
    case "plan": {
      const blockers = [...listed("plan-error", problems), failedPlan(task.stack.id, id)];
      editEntry(draft, task.stack.state).halt = { kind: "plan-failed", binding: task.binding, blockers };
      return audit(draft, { kind: "plan-failed", stackId: task.stack.id, runId: id });
    }
    case "probe":
      return storeVerdict(draft, id, task, [], listed("probe-error", problems));
    case "read": {
      const blockers = [failedReading(task.stack.id, id), ...listed("reading-error", problems)];
      return storeReading(draft, task, { passing: false, blockers });
    }
    case "apply":
      return endStep(draft, task, {
        kind: "refused",
        blockers: [...listed("apply-error", problems), unstartedApply(id)],
      });
  }
}

/** A new id for each attempt keeps the first worker, should it wake up, from reporting on the second's. */
export function retry(draft: Draft, run: Run, problem: Problem, limit: number): void {
  forgetRun(draft, run);
  if (run.attempt >= limit) {
    const summary = `${problem.summary} Gave up after ${run.attempt} attempts.`;
    const remedy = run.task.kind === "discover" ? `${problem.remedy} ${readTheLog(run.id)}` : problem.remedy;
    return fail(draft, run, [{ summary, remedy }]);
  }
  const delayMs = run.attempt === 1 ? 0 : Math.min(2 ** run.attempt * 500, MAX_RETRY_DELAY_MS);
  queueRun(draft, run.task, { attempt: run.attempt + 1, setback: problem.summary, notBefore: draft.now + delayMs });
}

export function markStarted(draft: Draft, run: Run, task: TaskOf<"apply">): void {
  const { stack } = task;
  const state = editState(draft, stack.state);
  const entry = editEntry(draft, stack.state);
  const { plan } = entry;
  run.phase = "started";
  state.generation += 1;
  state.starts += 1;
  if (state.hold !== null)
    state.hold.apply = { outcome: "running", runId: run.id, digest: stack.digest, code: stack.code };
  if (plan !== null) plan.retired = true;
  entry.appliedPlanId = task.planId;
  noteChanged(entry, plan?.id === task.planId ? plan.summary.outputs.changed : "all");
}

/** Discovery cannot see every Terragrunt dependency, so any apply may be the one that such a unit waits for. */
function retryThoseLackingOutputs({ docket }: Draft): void {
  for (const entry of Object.values(docket.entries)) {
    const { plan, halt } = entry;
    if (plan !== null && plan.summary.mocked.length > 0 && !plan.binding.deferred) plan.retired = true;
    if (halt?.kind === "lacks-outputs" && !halt.binding.deferred) entry.halt = null;
  }
}

function troubleWith(run: Run, stackId: string, outcome: Exclude<ApplyOutcome, { kind: "applied" }>): Blocker[] {
  const unsaved = outcome.erroredState ? [unsavedState(run.id)] : [];
  return outcome.kind === "apply-failed"
    ? [...listed("apply-error", outcome.problems), ...unsaved, failedApply(stackId, run.id)]
    : [...unsaved, ...unknownApply(outcome.problem.summary, stackId, run.id)];
}

/**
 * The generation rises again, to void any plan made while the apply ran. A result that comes after its worker
 * was given up speaks for the stack only if no other apply or unlock has come in between.
 */
export function endApply(draft: Draft, run: Run, task: TaskOf<"apply">, outcome: ApplyOutcome): void {
  const { stack, planId } = task;
  const state = editState(draft, stack.state);
  const entry = editEntry(draft, stack.state);
  const latest = state.hold?.apply?.runId === run.id ? state.hold.apply : undefined;
  state.generation += 1;
  audit(draft, { kind: outcome.kind, stackId: stack.id, planId, runId: run.id });
  if (outcome.kind === "applied") {
    endStep(draft, task, { kind: "applied", outputs: Object.keys(outcome.outputs).toSorted() });
    retryThoseLackingOutputs(draft);
    if (latest === undefined) return;
    latest.outcome = "applied";
    state.unlockedFrom = null;
    entry.halt = null;
    return;
  }
  const kind = outcome.kind === "apply-failed" ? "failed" : "unknown";
  const blockers = troubleWith(run, stack.id, outcome);
  endStep(draft, task, { kind, blockers });
  if (latest === undefined) return;
  latest.outcome = kind;
  entry.halt = { kind: outcome.kind, blockers };
}

function acceptApplyResult(draft: Draft, run: Run, task: TaskOf<"apply">, outcome: Outcome): void {
  if (outcome.kind === "applied" || outcome.kind === "apply-failed" || outcome.kind === "apply-unknown") {
    // Redis can lose its last second of writes, and with them the start.
    if (run.phase === "claimed") markStarted(draft, run, task);
    return endApply(draft, run, task, outcome);
  }
  if (run.phase !== "claimed") {
    const problem = { summary: "The worker gave the apply up after it was told to start.", remedy: "" };
    return endApply(draft, run, task, { kind: "apply-unknown", problem, erroredState: false });
  }
  if (outcome.kind !== "plan-unusable" && outcome.kind !== "lacks-outputs") return acceptSetback(draft, run, outcome);
  const { summary } = outcome.kind === "plan-unusable" ? outcome.problem : lacksOutputs(outcome.dependencies);
  const { plan } = editEntry(draft, task.stack.state);
  if (plan?.id === task.planId) plan.retired = true;
  const remedy = "It is being planned again. Read the new plan, then comment `/apply` again.";
  endStep(draft, task, {
    kind: "refused",
    blockers: [{ code: "plan-unusable", summary, remedy }],
  });
}

function acceptSetback(draft: Draft, run: Run, outcome: Outcome): void {
  if (outcome.kind === "retry")
    return retry(draft, run, outcome.problem, run.task.kind === "apply" ? FEW_ATTEMPTS : MANY_ATTEMPTS);
  if (outcome.kind === "failed") return fail(draft, run, outcome.problems);
  const summary = `The worker reported \`${outcome.kind}\` for a \`${run.task.kind}\` run.`;
  fail(draft, run, [{ summary, remedy: "Run the same version of Planlock on every server and worker." }]);
}

export function acceptResult(draft: Draft, run: Run, outcome: Outcome): void {
  const { task } = run;
  forgetRun(draft, run);
  if (task.kind === "apply") return acceptApplyResult(draft, run, task, outcome);
  if ("values" in outcome) Object.assign(draft.docket.values, outcome.values);
  if (task.kind === "plan" && outcome.kind === "planned") return storePlan(draft, run, task, outcome.summary);
  if (task.kind === "read" && outcome.kind === "read") return storeReading(draft, task, outcome);
  if (task.kind === "probe" && outcome.kind === "probed") return storeVerdict(draft, run.id, task, outcome.results);
  if (task.kind !== "discover" && outcome.kind === "lacks-outputs") {
    const blockers = [lacksOutputs(outcome.dependencies)];
    if (task.kind === "probe") return storeVerdict(draft, run.id, task, [], blockers);
    if (task.kind === "read") return storeReading(draft, task, { passing: true, blockers });
    editEntry(draft, task.stack.state).halt = { kind: outcome.kind, binding: task.binding, blockers };
    return;
  }
  if (task.kind !== "discover" || outcome.kind !== "discovered") return acceptSetback(draft, run, outcome);
  const result = { kind: "found", found: outcome.discovery } as const;
  draft.docket.discovery = { request: task.request, revision: task.revision, result };
  if (task.revision === draft.docket.revision?.serial) reusePlans(draft, outcome.discovery, outcome.untouched ?? []);
}
