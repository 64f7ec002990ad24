import { type BlockerMessage, toMessage } from "../blockers/blocker.ts";
import { hashOf } from "../collections/hash.ts";
import { stateEntry } from "../holds/repository-record.ts";
import type { Watch } from "../plans/entry.ts";
import type { AffectedStack } from "../pulls/stack-status.ts";
import type { TaskOf } from "../runs/run.ts";
import { audit, editEntry, keepRuns, type Draft } from "../subjects/draft.ts";
import { currentWatch, probesOf } from "./health.ts";
import type { ProbeResult } from "./rollout.ts";

export function watchOver(draft: Draft, state: string): Watch {
  const { starts } = stateEntry(draft.repoRecord, state);
  const begun = { starts, since: draft.now, verdict: null, again: false };
  return (editEntry(draft, state).watch = currentWatch(draft.record, state, starts) ?? begun);
}

/** Starts the watch on each stack that has just been applied, and keeps one run going for each that awaits a verdict. */
export function requestProbes(draft: Draft, all: readonly AffectedStack[]): void {
  const wanted: TaskOf<"probe">[] = [];
  for (const { stack, health } of all.filter((each) => each.health.kind !== "unwatched")) {
    const { starts } = watchOver(draft, stack.state);
    if (health.kind === "probing") wanted.push({ kind: "probe", stack, starts });
  }
  keepRuns(
    draft,
    "probe",
    wanted,
    (going, fresh) => going.starts === fresh.starts && hashOf(probesOf(going.stack)) === hashOf(probesOf(fresh.stack)),
  );
}

/** Asks for new probe results on those of the stacks that have probes, and returns them. */
export function probeAgain(draft: Draft, affectedStacks: readonly AffectedStack[]): AffectedStack[] {
  const probed = affectedStacks.filter(
    ({ stack, health }) => health.kind !== "unwatched" && probesOf(stack).length > 0,
  );
  for (const { stack } of probed) {
    const { watch } = editEntry(draft, stack.state);
    if (watch !== null) watch.again = true;
  }
  return probed;
}

/** `trouble` is what kept the probes from running, which counts as their failure. */
export function storeVerdict(
  draft: Draft,
  runId: string,
  { stack, starts }: TaskOf<"probe">,
  results: ProbeResult[],
  trouble: readonly BlockerMessage[] = [],
): void {
  const watch = currentWatch(draft.record, stack.state, starts);
  if (watch === undefined) return;
  const probes = probesOf(stack);
  const failed = probes.flatMap(({ url }, index) => {
    const result = results[index] ?? { url, passed: false, attempts: 0, seen: "it was not run" };
    return result.passed ? [] : toMessage({ code: "probe-failed", stack: stack.id, runId, ...result });
  });
  const failures = [...failed, ...trouble];
  if (watch.verdict === null || watch.verdict.failures.length > 0) watch.since = draft.now;
  Object.assign(watch, { verdict: { probes: hashOf(probes), at: draft.now, failures }, again: false });
  const planId = draft.record.entries[stack.state]?.appliedPlanId ?? undefined;
  const detail = failures.length === 0 ? "passed" : "failed";
  audit(draft, { kind: "probed", stackId: stack.id, runId, ...(planId && { planId }), probes: results, detail });
}
