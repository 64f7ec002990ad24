import { nextChecksPoll } from "../approval/watched-checks.ts";
import { entryOf } from "../plans/entry.ts";
import type { Assessment } from "../pulls/assess.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import type { RuleContext } from "../pulls/rule-context.ts";
import { expiresAt, isResolved } from "../pulls/stack-status.ts";
import { freezeBoundaries } from "../rollouts/freeze-rules.ts";
import type { Run } from "../runs/run.ts";
import { isStack } from "../stacks/target-list.ts";
import { lastFound, type RunFields } from "./shared-fields.ts";

const READ_RULES_MS = 2000;
const MAX_QUEUED_WAKE_MS = 300_000;

/**
 * The longer a run waits for a worker, the less often its subject gets a reconcile: each reconcile costs requests to
 * GitHub.
 */
function wakeTimeOf(run: Run, leaseMs: number, now: number): number {
  if (run.phase !== "queued") return (run.silentSince ?? now) + leaseMs;
  if (run.notBefore > now) return run.notBefore;
  return now + Math.max(leaseMs, Math.min((now - run.notBefore) / 2, MAX_QUEUED_WAKE_MS));
}

interface RolloutTimes {
  times: number[];
  /** Whether an accepted `/apply` is waiting for a bake or a person. */
  waiting: boolean;
}

/** The ends of bakes, and where something is left to apply, the starts and ends of freezes. */
export function rolloutTimes({ record, repoRecord, now }: RuleContext, { stacks }: Assessment): RolloutTimes {
  const freezes = stacks.every(isResolved) ? [] : [...(lastFound(record)?.freezes ?? []), ...repoRecord.freezes];
  const bakes = stacks.flatMap(({ health }) => (health.kind === "baking" ? health.until : []));
  const waiting =
    stacks.some(({ rolloutBlock }) => rolloutBlock !== undefined) &&
    !record.commands.some(({ progress }) => progress.kind === "pending");
  // The branch's rules were not read for a plan that this reconcile made ready, so the next reconcile comes soon and
  // reads them.
  const unread = stacks.some(({ blockers }) => blockers.some(({ code }) => code === "rules-unread"));
  return { times: [...(unread ? [now + READ_RULES_MS] : []), ...bakes, ...freezeBoundaries(freezes, now)], waiting };
}

/** When a subject next needs a reconcile for its runs: to notice a silent worker, or to offer a run again. */
export function nextRunTime({ runs }: RunFields, leaseMs: number, now: number): number | undefined {
  return earliest(runs.filter((run) => run.phase !== "lost").map((run) => wakeTimeOf(run, leaseMs, now)));
}

function earliest(times: readonly number[]): number | undefined {
  return times.length === 0 ? undefined : times.reduce((first, time) => Math.min(first, time));
}

/**
 * When a pull request next needs a reconcile though nothing wakes it: for its runs, a plan that expires, or a rollout.
 */
export function nextWakeTime(
  record: PullRequestRecord,
  leaseMs: number,
  now: number,
  rollout?: RolloutTimes,
): number | undefined {
  const runTime = nextRunTime(record, leaseMs, now);
  // A command with no run to wait for is waiting for the next reconcile itself.
  const idle = runTime === undefined && record.commands.some(({ progress }) => progress.kind !== "answered");
  const expiries = (lastFound(record)?.stacks ?? []).filter(isStack).flatMap((stack) => {
    const { plan } = entryOf(record, stack.state);
    return plan === null || plan.retired || plan.preview || expiresAt(stack, plan) <= now ? [] : expiresAt(stack, plan);
  });
  return earliest([
    ...(runTime === undefined ? [] : [runTime]),
    ...(idle ? [now + (rollout?.waiting ? MAX_QUEUED_WAKE_MS : leaseMs)] : []),
    ...expiries,
    ...nextChecksPoll(record, leaseMs, now),
    ...(rollout?.times ?? []),
  ]);
}
