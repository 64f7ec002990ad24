import { audit, beginDraft, conclude, type Decision, type Records } from "../subjects/draft.ts";
import { type Claimant, isTooLateToStart } from "./claims.ts";
import { isRunning, type Run } from "./run.ts";

/** After its `timeout`, an interrupted apply has half an hour to end, and its state is then read. */
export const OVERTIME_MS = 35 * 60_000;

/**
 * Whether a run is at a point where it may have tokens for `phase`. An apply keeps them when it is cancelled, because it
 * has yet to save its state. Heartbeats alone keep nobody's for ever.
 */
export function mayHaveTokens(run: Run, phase: "plan" | "apply", now: number): boolean {
  const { task, claimedAt = 0 } = run;
  if (task.kind === "discover" || !isRunning(run)) return false;
  if (now > claimedAt + task.stack.settings.timeoutMs + OVERTIME_MS) return false;
  if (phase === "plan") return !run.cancelled;
  if (task.kind !== "apply" || run.phase !== "started") return false;
  return run.identityIssued === true || !(run.cancelled || isTooLateToStart(run, now));
}

/** Comes before an apply's first token leaves the server, so that none is used without an entry in the audit log. */
export function issueApplyIdentity(
  records: Records,
  { runId, lease }: Claimant,
  name: string,
  now: number,
): Decision & { issued: boolean } {
  const draft = beginDraft(records, now);
  const run = draft.record.runs.find((each) => each.id === runId && each.lease === lease);
  if (run?.task.kind !== "apply" || !mayHaveTokens(run, "apply", now)) return { ...conclude(draft), issued: false };
  if (run.identityIssued === undefined) {
    const { stack, planId, bundleDigest } = run.task;
    audit(draft, { kind: "identity-issued", stackId: stack.id, planId, runId, bundleDigest, detail: name });
    run.identityIssued = true;
  }
  return { ...conclude(draft), issued: true };
}
