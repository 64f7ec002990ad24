import { isOpen } from "../approval/pull-request-rules.ts";
import { type Blocker, fromStored, toMessage } from "../blockers/blocker.ts";
import type { Step, StoredCommand } from "../commands/command.ts";
import { appliedDigest } from "../layers/outputs-run.ts";
import { isFresh, rereadOutputs } from "../layers/request-outputs.ts";
import { entryOf } from "../plans/entry.ts";
import { stepGate } from "../pulls/gates.ts";
import { hasAllLookups } from "../pulls/lookups.ts";
import { currentDiscovery, type RuleContext } from "../pulls/rule-context.ts";
import { affectedStacks, type AffectedStack } from "../pulls/stack-status.ts";
import { Rollout } from "../rollouts/waves.ts";
import { poolOf, type Run } from "../runs/run.ts";
import { dropRuns, queueRun, type Draft } from "../subjects/draft.ts";

function runsStep(run: Run, step: Step): boolean {
  return run.task.kind === "apply" && run.task.planId === step.planId;
}

/** Refuses a step, unless its apply has started: then only the worker's result can end it. */
export function refuseStep(draft: Draft, step: Step, blockers: Blocker[]): void {
  dropRuns(draft, (run) => runsStep(run, step));
  if (!draft.record.runs.some((run) => runsStep(run, step)))
    step.result = { kind: "refused", blockers: blockers.map(toMessage) };
}

function queueStep(draft: Draft, command: StoredCommand, { stack, plan }: AffectedStack): void {
  const bundleDigest = plan?.summary.bundleDigest ?? null;
  if (plan === undefined || bundleDigest === null) throw new Error(`The accepted plan of ${stack.id} has no bundle.`);
  queueRun(draft, {
    kind: "apply",
    stack: { ...stack, code: plan.code, path: plan.path, digest: appliedDigest(stack, plan.binding.upstream ?? "") },
    given: plan.given,
    commandId: command.id,
    planId: plan.id,
    bundleDigest,
    binaryVersion: plan.summary.binaryVersion,
    ...(plan.summary.engine && { engine: plan.summary.engine }),
    counts: plan.summary.counts,
  });
}

/** Whether the steps before this one have ended. Refuses it if one that it needs was not applied. */
function isNext(draft: Draft, step: Step, steps: ReadonlyMap<string, Step>): boolean {
  const stepsAt = (states: readonly string[]): Step[] => states.flatMap((state) => steps.get(state) ?? []);
  const stopped = stepsAt(step.needs).filter(({ result }) => result !== null && result.kind !== "applied");
  if (stopped.length > 0)
    refuseStep(draft, step, [{ code: "upstream-not-applied", ahead: stopped.map(({ stackId }) => stackId) }]);
  return step.result === null && stepsAt([...step.needs, ...step.follows]).every(({ result }) => result !== null);
}

function advanceStep(draft: Draft & RuleContext, command: StoredCommand, step: Step, rollout: Rollout): void {
  const affected = rollout.at(step.state);
  const rolloutBlock = affected && rollout.rolloutBlock(affected, step);
  if (rolloutBlock?.kind === "stop") return refuseStep(draft, step, [rolloutBlock.blocker]);
  if (rolloutBlock !== undefined || affected?.expired === true) {
    dropRuns(draft, (run) => runsStep(run, step));
    step.begun = false;
    return;
  }
  // Its upstreams' outputs are being read. They may be unchanged, so the step is not refused yet.
  const unsure = affected?.upstreamStatus.kind === "unsure";
  const blockers = unsure ? [] : stepGate(draft, affected, command, step);
  if (blockers.length > 0 || affected === undefined) return refuseStep(draft, step, blockers);
  const { stack, upstreamStatus } = affected;
  // The step begins by reading its upstreams again, so it waits until they are known.
  if (!step.begun && (!unsure || upstreamStatus.sources.length > 0)) {
    rereadOutputs(draft, upstreamStatus.sources);
    step.begun = true;
  }
  dropRuns(draft, (run) => runsStep(run, step) && poolOf(run.task) !== stack.rules.pools.apply);
  const marked = command.progress.kind === "applying" && command.progress.marked;
  const queued = draft.record.runs.some((run) => runsStep(run, step));
  if (marked && !queued && !unsure && upstreamStatus.sources.every((source) => isFresh(draft, source)))
    queueStep(draft, command, affected);
}

/** While discovery runs again after the base has moved, steps wait: most merges change nothing for them. */
function advanceSteps(draft: Draft & RuleContext, command: StoredCommand, steps: readonly Step[]): void {
  const current = currentDiscovery(draft);
  const judgeable = current.kind === "found" && hasAllLookups(draft);
  const rollout = judgeable ? new Rollout(current.found, affectedStacks(draft, current.found)) : undefined;
  const siblings = new Map(steps.map((step) => [step.state, step]));
  const obstacles = (step: Step): Blocker[] => {
    if (draft.facts.limits.planOnly) return [{ code: "plan-only" }];
    if (draft.facts.state !== "open") return isOpen(draft.facts);
    const { plan } = entryOf(draft.record, step.state);
    if (plan?.id !== step.planId || plan.binding.revision !== draft.record.revision?.serial)
      return [{ code: "plan-void" }];
    return current.kind === "failed" ? fromStored(current.blockers) : [];
  };

  for (const step of steps) {
    if (step.result !== null) continue;
    const blockers = obstacles(step);
    if (blockers.length > 0) refuseStep(draft, step, blockers);
    else if (isNext(draft, step, siblings) && rollout !== undefined) advanceStep(draft, command, step, rollout);
  }
}

/**
 * Queues each stack of an accepted `/apply` once those before it have ended, and answers the command after the last.
 */
export function advanceApplies(draft: Draft & RuleContext): void {
  for (const command of draft.record.commands) {
    if (command.progress.kind !== "applying") continue;
    const { steps, later } = command.progress;
    const open = (): number => steps.filter(({ result }) => result === null).length;
    // Refusing one step can refuse or free others, so this repeats until no more end.
    for (let before = Infinity; open() > 0 && open() < before;) {
      before = open();
      advanceSteps(draft, command, steps);
    }
    if (open() === 0) command.progress = { kind: "answering", answer: { kind: "applied", steps, later } };
  }
}
