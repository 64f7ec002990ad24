import { z } from "zod";
import { ApplyOutcome, applyStepOf } from "../../domain/audit/applies.ts";
import type { AuditEvent } from "../../domain/audit/audit.ts";
import { Counts } from "../../domain/plans/changes.ts";

/** One apply, as `planlock history` lists it. */
export const PastApply = z.object({
  stack: z.string(),
  at: z.iso.datetime(),
  endedAt: z.iso.datetime().nullable(),
  outcome: ApplyOutcome,
  /** A result came after the apply had been given up as unknown, and replaced that outcome. */
  corrected: z.boolean(),
  by: z.string().nullable(),
  approvers: z.array(z.string()),
  pull: z.int().nullable(),
  commit: z.string().nullable(),
  counts: Counts.nullable(),
  run: z.string(),
  plan: z.string().nullable(),
});
export type PastApply = z.infer<typeof PastApply>;

/** `first` is the apply's start, unless the log lacks that. `results` counts the entries that ended it. */
export function pastApply(first: AuditEvent, latest: AuditEvent, results: number): PastApply | undefined {
  const step = applyStepOf(latest);
  if (step === undefined) return undefined;
  return {
    stack: step.stack,
    at: new Date(first.at).toISOString(),
    endedAt: step.outcome === "running" ? null : new Date(latest.at).toISOString(),
    outcome: step.outcome,
    corrected: results > 1 && step.outcome !== "unknown",
    by: first.actor ?? null,
    approvers: first.approvers ?? [],
    pull: first.pull,
    commit: first.head,
    counts: first.counts ?? null,
    run: step.run,
    plan: first.planId ?? null,
  };
}
