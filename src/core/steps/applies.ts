import type { Blocker } from "../blocker.ts";
import type { Step, StoredCommand } from "../command.ts";
import { entryOf, openSteps } from "../docket.ts";
import { dropRuns, queueRun, type Draft } from "../draft.ts";
import { PLAN_WENT_VOID, stepGate } from "../gates.ts";
import { knowsEveryone } from "../lookups.ts";
import { isOpen } from "../rules/origin.ts";
import { poolOf, type Run } from "../run.ts";
import { findings, type Situation } from "../situation.ts";
import { standings, type Standing } from "../standing.ts";

function runsStep(run: Run, step: Step): boolean {
  return run.task.kind === "apply" && run.task.planId === step.planId;
}

/** A step that has started ends only by its own result. */
export function refuseStep(draft: Draft, step: Step, blockers: Blocker[]): void {
  dropRuns(draft, (run) => runsStep(run, step));
  if (!draft.docket.runs.some((run) => runsStep(run, step))) step.result = { kind: "refused", blockers };
}

function queueStep(draft: Draft, command: StoredCommand, { stack, plan }: Standing): void {
  const bundleDigest = plan?.summary.bundleDigest ?? null;
  if (plan === undefined || bundleDigest === null) throw new Error(`The accepted plan of ${stack.id} has no bundle.`);
  queueRun(draft, {
    kind: "apply",
    stack: { ...stack, code: plan.code, path: plan.path },
    commandId: command.id,
    planId: plan.id,
    bundleDigest,
    binaryVersion: plan.summary.binaryVersion,
    counts: plan.summary.counts,
  });
}

/** While a moved base is being looked at, a step waits: most merges change nothing for it. */
function takeTurns(draft: Draft & Situation): void {
  const current = findings(draft);
  const all = current.kind === "found" ? standings(draft, current.found.stacks) : [];
  const byState = new Map(all.map((standing) => [standing.stack.state, standing]));
  const judgeable = current.kind === "found" && knowsEveryone(draft);
  const blockersOf = (command: StoredCommand, step: Step): Blocker[] => {
    if (draft.facts.state !== "open") return isOpen(draft.facts);
    if (entryOf(draft.docket, step.state).plan?.binding.revision !== draft.docket.revision?.serial)
      return [PLAN_WENT_VOID];
    if (current.kind === "failed") return current.blockers;
    return judgeable ? stepGate(draft, byState.get(step.state), command, step) : [];
  };

  const busy = new Set<StoredCommand>();
  for (const { command, step } of openSteps(draft.docket)) {
    if (busy.has(command)) continue;
    const blockers = blockersOf(command, step);
    if (blockers.length > 0) refuseStep(draft, step, blockers);
    if (step.result !== null) continue;
    busy.add(command);
    const standing = byState.get(step.state);
    const marked = command.progress.kind === "applying" && command.progress.marked;
    const pool = standing?.stack.rules.pools.apply;
    if (pool !== undefined) dropRuns(draft, (run) => runsStep(run, step) && poolOf(run.task) !== pool);
    const queued = draft.docket.runs.some((run) => runsStep(run, step));
    if (judgeable && marked && !queued && standing !== undefined) queueStep(draft, command, standing);
  }
}

/** Takes each accepted `/apply` through its stacks one at a time, and answers it after the last. */
export function advanceApplies(draft: Draft & Situation): void {
  if (openSteps(draft.docket).length > 0) takeTurns(draft);
  for (const command of draft.docket.commands) {
    const { progress } = command;
    if (progress.kind !== "applying" || progress.steps.some((step) => step.result === null)) continue;
    command.progress = { kind: "answering", answer: { kind: "applied", steps: progress.steps } };
  }
}
