import { z } from "zod";
import { ChangedFiles } from "../plans/changed-files.ts";
import { Counts } from "../plans/changes.ts";
import { RUN_KINDS } from "./activity.ts";
import type { Outcome } from "./outcome.ts";
import { isRunning, type Run } from "./run.ts";

/** A run as the console's history shows it, after its record has dropped it. No rule depends on it. */
export const RunSummary = z.object({
  id: z.string(),
  kind: z.enum(RUN_KINDS),
  stackId: z.string().nullable(),
  /** The commit of the code that it ran. */
  commit: z.string(),
  /** The plan that an apply was given. */
  planId: z.string().nullable(),
  startedAt: z.number(),
  ending: z
    .object({
      at: z.number(),
      /** The kind of its outcome. Null when it was dropped, or its worker went silent before it could change anything. */
      outcome: z.string().nullable(),
      plan: z
        .object({ counts: Counts, preview: z.boolean(), binaryVersion: z.string(), files: ChangedFiles.optional() })
        .nullable(),
    })
    .nullable(),
});
export type RunSummary = z.infer<typeof RunSummary>;

function summaryOf({ id, task, claimedAt }: Run, now: number, ending: RunSummary["ending"]): RunSummary {
  const { head, base } = task.kind === "discover" ? task.request.code : task.stack.code;
  return {
    id,
    kind: task.kind,
    stackId: task.kind === "discover" ? null : task.stack.id,
    commit: head ?? base,
    planId: task.kind === "apply" ? task.planId : null,
    startedAt: claimedAt ?? now,
    ending,
  };
}

/** The runs that began or stopped in one transition. One that stopped by reporting is then replaced by `reported`. */
export function runHistoryChanges(before: readonly Run[], after: readonly Run[], now: number): RunSummary[] {
  const [earlier, later] = [before.filter(isRunning), after.filter(isRunning)];
  const lacking = (runs: readonly Run[]) => (run: Run) => !runs.some(({ id }) => id === run.id);
  const outcomeOf = (run: Run): Outcome["kind"] | null =>
    after.some(({ id, phase }) => id === run.id && phase === "lost") ? "apply-unknown" : null;
  return [
    ...later.filter(lacking(earlier)).map((run) => summaryOf(run, now, null)),
    ...earlier
      .filter(lacking(later))
      .map((run) => summaryOf(run, now, { at: now, outcome: outcomeOf(run), plan: null })),
  ];
}

export function reported(run: Run, outcome: Outcome, now: number): RunSummary {
  const plan =
    run.task.kind === "plan" && outcome.kind === "planned"
      ? {
          counts: outcome.summary.counts,
          preview: run.task.preview || outcome.summary.mocked.length > 0,
          binaryVersion: outcome.summary.binaryVersion,
          ...(outcome.summary.files && { files: outcome.summary.files }),
        }
      : null;
  return summaryOf(run, now, { at: now, outcome: outcome.kind, plan });
}
