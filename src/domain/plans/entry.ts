import { z } from "zod";
import { BlockerMessage } from "../blockers/blocker.ts";
import { Binding, GivenHashes } from "../runs/run.ts";
import { Code } from "../stacks/stack.ts";
import { PlanSummary } from "./changes.ts";

export const Plan = z.object({
  id: z.string(),
  binding: Binding,
  /** How many applies had started on the state when it was made. */
  starts: z.int(),
  /** What it is applied from. */
  code: Code,
  /** What it was made from, where it has been reused across a push. */
  reusedFrom: Code.optional(),
  path: z.string(),
  preview: z.boolean(),
  given: GivenHashes,
  summary: PlanSummary,
  plannedAt: z.number(),
  /** When the comment first showed this plan, by GitHub's clock. A command must be later. */
  publishedAt: z.number().nullable(),
  /** When it first showed these same changes, perhaps as an earlier plan. An approval must be later. */
  approvableSince: z.number().nullable(),
  /** Who let it exceed `max_destroy`. */
  allowedBy: z.string().nullable(),
  /** It has started to apply, its bundle is unusable, or someone asked for a new one. */
  retired: z.boolean(),
});
export type Plan = z.infer<typeof Plan>;

/** Why a stack is not planned again by itself. */
export const Halt = z.discriminatedUnion("kind", [
  z.object({ kind: z.enum(["plan-failed", "lacks-outputs"]), binding: Binding, blockers: z.array(BlockerMessage) }),
  z.object({ kind: z.enum(["cancelled", "apply-failed", "apply-unknown"]), blockers: z.array(BlockerMessage) }),
]);
export type Halt = z.infer<typeof Halt>;

/** A stack's bake time and probe results since the apply that brought its state's `starts` to this number. */
export const Watch = z.object({
  starts: z.int(),
  /** When its bake began. With probes, that is when they first passed, or passed again after a failure. */
  since: z.number(),
  /** `probes` is a hash of those that were run. No `failures` means that they passed. */
  verdict: z.object({ probes: z.string(), at: z.number(), failures: z.array(BlockerMessage) }).nullable(),
  /** Someone has asked for a newer verdict. */
  again: z.boolean(),
});
export type Watch = z.infer<typeof Watch>;

/** What a record keeps about one stack, under the id of its state. */
export const Entry = z.object({
  plan: Plan.nullable(),
  halt: Halt.nullable(),
  abandoned: z.object({ digest: z.string(), by: z.string() }).nullable(),
  /** The outputs that have changed, or may have, while their readers stood still. `all` when it is not known which. */
  changedOutputs: z.union([z.array(z.string()), z.literal("all")]),
  /** The plan whose apply started last. */
  appliedPlanId: z.string().nullable(),
  watch: Watch.nullable(),
});
export type Entry = z.infer<typeof Entry>;

export function entryOf(record: { entries: Record<string, Entry> }, state: string): Entry {
  return (
    record.entries[state] ?? {
      plan: null,
      halt: null,
      abandoned: null,
      changedOutputs: [],
      appliedPlanId: null,
      watch: null,
    }
  );
}

export function plansOf(record: { entries: Record<string, Entry> }): Plan[] {
  return Object.values(record.entries)
    .map(({ plan }) => plan)
    .filter((plan) => plan !== null);
}
