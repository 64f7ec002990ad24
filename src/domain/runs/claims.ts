import { markStarted } from "../applies/apply-results.ts";
import { authorizationOf } from "../applies/authorization.ts";
import { tally } from "../approval/approval-rules.ts";
import type { Command } from "../commands/command.ts";
import { withCommands } from "../commands/handle-commands.ts";
import { noteMarker } from "../holds/marks.ts";
import { stateEntry } from "../holds/repository-record.ts";
import { MAX_OUTPUTS_AGE_MS } from "../layers/request-outputs.ts";
import type { PullFacts } from "../pulls/facts.ts";
import { stepGate } from "../pulls/gates.ts";
import { openSteps } from "../pulls/pull-request-record.ts";
import { currentDiscovery, isAtRevision, type RuleContext } from "../pulls/rule-context.ts";
import { affectedStacks } from "../pulls/stack-status.ts";
import { Rollout } from "../rollouts/waves.ts";
import {
  audit,
  beginDraft,
  beginRunDraft,
  conclude,
  forgetRun,
  type Decision,
  type Draft,
  type Records,
  asDraftOf,
} from "../subjects/draft.ts";
import type { SubjectKind } from "../subjects/subject.ts";
import type { Outcome } from "./outcome.ts";
import { acceptResult } from "./results.ts";
import { poolOf, type Run, type Task, type TaskOf } from "./run.ts";

/** The transitions that a worker asks for. Each may be repeated with the same lease, to the same effect. */

const START_WITHIN_MS = 60_000;

export interface Claimant {
  runId: string;
  lease: string;
}

export type PullPosition = Pick<PullFacts, "state" | "head" | "baseRef">;

function leasedRun(draft: Draft<SubjectKind>, { runId, lease }: Claimant): Run | undefined {
  return draft.record.runs.find((run) => run.id === runId && run.lease === lease);
}

/** Only discovery outlives a merge, to see what was merged. */
function isStillWanted(draft: Draft, run: Run, pull: PullPosition): boolean {
  const live = pull.state === "open" || (pull.state === "merged" && run.task.kind === "discover");
  return live && isAtRevision(draft.record, pull);
}

/** `pull` is the latest that is known of the pull request, so a push or a close stops queued work. */
export function claim(
  records: Records<SubjectKind>,
  { runId, lease, tokenId }: Claimant & { tokenId: string },
  pull: PullPosition | undefined,
  now: number,
): Decision<SubjectKind> & { task: Task | undefined } {
  const draft = beginRunDraft(records, runId, now);
  const run = draft.record.runs.find(({ id }) => id === runId);
  if (run?.phase === "queued") {
    if (pull === undefined || isStillWanted(asDraftOf(draft, "pull"), run, pull))
      Object.assign(run, { phase: "claimed", lease, claimedBy: tokenId, claimedAt: now });
    else forgetRun(draft, run);
  }
  const granted = run?.phase === "claimed" && run.lease === lease && run.claimedBy === tokenId;
  return { ...conclude(draft), task: granted ? run.task : undefined };
}

function admit(draft: Draft & RuleContext, run: Run, task: TaskOf<"apply">, inbox: readonly Command[]): boolean {
  const { record, repoRecord, facts } = draft;
  const current = currentDiscovery(draft);
  const open = openSteps(record).find(
    ({ command, step }) => command.id === task.commandId && step.planId === task.planId,
  );
  const cancelling = withCommands(record, inbox).commands.some(
    ({ request, progress }) => request.kind === "cancel" && progress.kind === "pending",
  );
  if (current.kind !== "found" || open === undefined || cancelling) return false;
  if (stateEntry(repoRecord, task.stack.state).hold?.pull !== facts.number) return false;
  const rollout = new Rollout(current.found, affectedStacks(draft, current.found));
  const affected = rollout.at(task.stack.state);
  if (affected?.stack.rules.pools.apply !== poolOf(task)) return false;
  if (affected.plan === undefined || stepGate(draft, affected, open.command, open.step).length > 0) return false;
  if (rollout.rolloutBlock(affected, open.step) !== undefined) return false;
  const ages = affected.upstreamStatus.sources.map(({ state }) => draft.now - (record.outputsRuns[state]?.at ?? 0));
  if (ages.some((age) => age >= MAX_OUTPUTS_AGE_MS)) return false;

  audit(draft, {
    kind: "apply-started",
    actor: open.command.author,
    commandId: task.commandId,
    stackId: task.stack.id,
    planId: task.planId,
    runId: run.id,
    bundleDigest: task.bundleDigest,
    counts: open.step.counts,
    approvers: tally(facts, affected.stack, affected.plan, open.command.at).counted.map(({ login }) => login),
    grounds: authorizationOf(facts, affected.stack, affected.plan, open.command),
  });
  markStarted(draft, run, task);
  noteMarker(draft);
  return true;
}

/**
 * The one place where an apply is let start, on facts read after the worker was ready. A run that is not admitted
 * is dropped, and the next `decide` either says why or queues it again.
 */
export function start(
  records: Records & { facts: PullFacts; inbox: readonly Command[] },
  claimant: Claimant,
  now: number,
): Decision & { started: boolean } {
  const draft = { ...beginDraft(records, now), facts: records.facts };
  const run = leasedRun(draft, claimant);
  if (run?.phase === "claimed" && run.task.kind === "apply" && !admit(draft, run, run.task, records.inbox)) {
    forgetRun(draft, run);
  }
  return { ...conclude(draft), started: run?.phase === "started" };
}

/**
 * A worker that got no answer asks again, and is not judged again. After this long, a freeze or a dismissed review may
 * have come, so it is told to report that it has changed nothing.
 */
export function isTooLateToStart({ startedAt }: Run, now: number): boolean {
  return startedAt !== undefined && now - startedAt > START_WITHIN_MS;
}

/** `run` is the run that the result ended; there is none when it was dropped meanwhile or reported before. */
export function report(
  records: Records<SubjectKind>,
  claimant: Claimant,
  outcome: Outcome,
  now: number,
): Decision<SubjectKind> & { run: Run | undefined } {
  const draft = beginRunDraft(records, claimant.runId, now);
  const run = leasedRun(draft, claimant);
  if (run !== undefined) acceptResult(draft, run, outcome);
  return { ...conclude(draft), run };
}
