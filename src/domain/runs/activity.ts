import type { Assessment } from "../pulls/assess.ts";
import { poolOf, type Run, type Task } from "./run.ts";

export const RUN_KINDS = ["discover", "plan", "apply", "read", "inspect", "probe"] as const satisfies Task["kind"][];

/** A run that is not over, without its stack's settings. */
export interface ActiveRun {
  id: string;
  kind: Task["kind"];
  pool: string;
  stackId: string | null;
  /** A `delayed` run waits out the pause after a failed attempt. */
  phase: "queued" | "delayed" | "running";
  attempt: number;
  /** When it could first be taken, or if running, when it was. */
  since: number;
}

/** Those that wait are all `queued` here, since the time decides which are delayed: see `asOf`. */
export function activeRuns(runs: readonly Run[]): ActiveRun[] {
  return runs
    .filter(({ phase }) => phase !== "lost")
    .map(({ id, task, phase, attempt, notBefore, claimedAt }) => ({
      id,
      kind: task.kind,
      pool: poolOf(task),
      stackId: task.kind === "discover" ? null : task.stack.id,
      attempt,
      ...(phase === "queued" ? { phase, since: notBefore } : { phase: "running", since: claimedAt ?? notBefore }),
    }));
}

export function asOf(run: ActiveRun, now: number): ActiveRun {
  return run.phase === "queued" && run.since > now ? { ...run, phase: "delayed" } : run;
}

/** How many blockers of each code a pull request shows. */
export function blockerCounts({ blockers, delays, stacks }: Assessment): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const { code } of [...blockers, ...delays, ...stacks.flatMap((stack) => stack.blockers)]) {
    counts[code] = (counts[code] ?? 0) + 1;
  }
  return counts;
}
