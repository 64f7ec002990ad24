import { type Blocker, toMessage } from "../blockers/blocker.ts";
import { noteChanged } from "../plans/store-plan.ts";
import type { Outcome } from "../runs/outcome.ts";
import { acceptFailure, endStep, listed } from "../runs/retries.ts";
import type { Run, TaskOf } from "../runs/run.ts";
import type { UnsavedState } from "../states/lineage.ts";
import { recordState } from "../states/record-lineages.ts";
import { audit, editEntry, editState, type Draft } from "../subjects/draft.ts";

/** A started apply's outcomes. */
type ApplyOutcome = Extract<Outcome, { kind: "applied" | "apply-failed" | "apply-unknown" }>;

export function markStarted(draft: Draft, run: Run, task: TaskOf<"apply">): void {
  const { stack } = task;
  const state = editState(draft, stack.state);
  const entry = editEntry(draft, stack.state);
  const { plan } = entry;
  run.phase = "started";
  run.startedAt = draft.now;
  state.generation += 1;
  state.starts += 1;
  state.lastApply = { binaryVersion: task.binaryVersion };
  if (state.hold !== null)
    state.hold.apply = { outcome: "running", runId: run.id, digest: stack.digest, code: stack.code };
  if (plan !== null) plan.retired = true;
  entry.appliedPlanId = task.planId;
  noteChanged(entry, plan?.id === task.planId ? plan.summary.outputs.changed : "all");
}

/** Discovery cannot see every Terragrunt dependency, so any apply may be the one that such a unit waits for. */
function retryThoseLackingOutputs({ record }: Draft): void {
  for (const entry of Object.values(record.entries)) {
    const { plan, halt } = entry;
    if (plan !== null && plan.summary.mocked.length > 0 && !plan.binding.deferred) plan.retired = true;
    if (halt?.kind === "lacks-outputs" && !halt.binding.deferred) entry.halt = null;
  }
}

type BadOutcome = Exclude<ApplyOutcome, { kind: "applied" }>;

export function unsavedBy(runId: string, outcome: BadOutcome, appliedAt: number): UnsavedState | undefined {
  const { erroredState: kept, unsaved } = outcome;
  if (!kept && unsaved === undefined) return undefined;
  return { runId, kept, facts: typeof unsaved === "object" ? unsaved : null, appliedAt };
}

export function failureBlockers(
  runId: string,
  stack: string,
  outcome: BadOutcome,
  unsaved: UnsavedState | undefined,
): Blocker[] {
  const notSaved: Blocker | undefined = unsaved && { code: "state-not-saved", stack, unsaved };
  if (outcome.kind === "apply-failed")
    return [...listed("apply-error", outcome.problems), notSaved ?? { code: "apply-failed", stack, runId }];
  const unknown: Blocker = { code: "apply-unknown", stack, run: { id: runId, cause: outcome.problem.summary } };
  return notSaved === undefined ? [unknown] : [notSaved, unknown];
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
  if (latest !== undefined && outcome.state !== undefined) {
    const { lineage, serial } = outcome.state;
    state.lastApply = { binaryVersion: task.binaryVersion, lineage, serial };
    recordState(draft, stack, outcome.state, true);
  } else if (latest !== undefined && outcome.kind === "applied") {
    // The next plan that finds resources there fills the lineage in.
    if (stack.removed) delete state.known;
    else recordState(draft, stack, null, true);
  }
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
  const unsaved = unsavedBy(run.id, outcome, state.hold?.takenAt ?? 0);
  if (unsaved !== undefined) state.unsaved = unsaved;
  const blockers = failureBlockers(run.id, stack.id, outcome, unsaved).map(toMessage);
  endStep(draft, task, { kind, blockers });
  if (latest === undefined) return;
  latest.outcome = kind;
  entry.halt = { kind: outcome.kind, blockers };
}

export function acceptApplyResult(draft: Draft, run: Run, task: TaskOf<"apply">, outcome: Outcome): void {
  if (outcome.kind === "applied" || outcome.kind === "apply-failed" || outcome.kind === "apply-unknown") {
    // A database that has gone back may lack the start.
    if (run.phase === "claimed") markStarted(draft, run, task);
    return endApply(draft, run, task, outcome);
  }
  if (run.phase !== "claimed") {
    const problem = { summary: "The worker gave the apply up after it was told to start.", remedy: "" };
    return endApply(draft, run, task, { kind: "apply-unknown", problem, erroredState: false });
  }
  if (outcome.kind !== "plan-unusable" && outcome.kind !== "lacks-outputs") return acceptFailure(draft, run, outcome);
  const { summary } =
    outcome.kind === "plan-unusable"
      ? outcome.problem
      : toMessage({ code: "lacks-outputs", dependencies: outcome.dependencies });
  const { plan } = editEntry(draft, task.stack.state);
  if (plan?.id === task.planId) plan.retired = true;
  endStep(draft, task, { kind: "refused", blockers: [toMessage({ code: "plan-unusable", cause: summary })] });
}
