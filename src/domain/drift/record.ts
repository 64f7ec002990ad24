import { z } from "zod";
import { Change, Counts } from "../plans/changes.ts";
import { Schedule } from "../rollouts/rollout.ts";
import { StateId } from "../stacks/links.ts";
import { BranchFields, PlanFields, RunFields } from "../subjects/shared-fields.ts";

/** What one check of one stack found. */
export const Verdict = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("clean") }),
  z.object({
    kind: z.literal("drifted"),
    planId: z.string(),
    counts: Counts,
    changes: z.array(Change),
    omitted: z.int(),
  }),
  /** `hint` names a run, so it is kept out of the issue, which would otherwise change with each check. */
  z.object({ kind: z.literal("unknown"), reason: z.string(), hint: z.string() }),
]);
export type Verdict = z.infer<typeof Verdict>;

export const Check = z.object({
  stackId: z.string(),
  schedule: Schedule,
  nextAt: z.number(),
  /** Set from when its time comes until it has a result, so any number of missed times make one check. */
  dueSince: z.number().nullable(),
  /** The last result. `basis` is a hash of the code and the states that it is true for. */
  last: z.object({ at: z.number(), basis: z.string(), verdict: Verdict }).nullable(),
});
export type Check = z.infer<typeof Check>;

export const DriftFields = z.object({
  checks: z.record(StateId, Check),
  /** Why the stacks could not be found, the last time that they were looked for. */
  fault: z.object({ at: z.number(), reason: z.string() }).nullable(),
  /** Whether an operator is waiting for the list of stacks, as in `planlock inventory`. */
  asked: z.boolean(),
  issue: z.object({
    number: z.int().nullable(),
    /** A hash of the report that the issue was last seen to show. */
    shown: z.string().nullable(),
    /** Why GitHub would not take the issue, with the remedy. */
    trouble: z.object({ at: z.number(), message: z.string() }).nullable(),
  }),
});

/** Every stored fact about a repository's drift checks. */
export const DriftRecord = z.object({
  kind: z.literal("drift"),
  ...RunFields.shape,
  ...PlanFields.shape,
  ...BranchFields.shape,
  ...DriftFields.shape,
});
export type DriftRecord = z.infer<typeof DriftRecord>;

/** Whether the repository has had neither a schedule nor a request for its stacks. */
export function isUnused({ head, asked }: DriftRecord): boolean {
  return head === null && !asked;
}
