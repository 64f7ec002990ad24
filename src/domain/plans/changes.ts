import { z } from "zod";
import { PlannedOutputs } from "../layers/outputs.ts";
import { PolicyResult } from "../rollouts/rollout.ts";
import { EngineUsed } from "../stacks/engine.ts";
import { RefusedDowngrade } from "../stacks/version-floor.ts";
import { StateFacts } from "../states/lineage.ts";
import { ChangedFiles } from "./changed-files.ts";

/** A replacement is one add and one destroy. */
export const Counts = z.object({
  add: z.int(),
  change: z.int(),
  destroy: z.int(),
  forget: z.int(),
  imports: z.int(),
  moves: z.int(),
  outputs: z.int(),
  /** Terraform `action` blocks that the apply will invoke. */
  invocations: z.int(),
});
export type Counts = z.infer<typeof Counts>;

/** Gravest first, which is the order of a change list. */
export const ACTIONS = [
  "unknown",
  "destroy",
  "replace",
  "forget",
  "invoke",
  "update",
  "create",
  "import",
  "move",
  "output",
] as const;

/** One line of a plan. It holds names and never values. */
export const Change = z.object({
  address: z.string(),
  action: z.enum(ACTIONS),
  /** Top-level attributes that change. Deeper names may be map keys, which are values. */
  attributes: z.array(z.string()),
  /** Top-level attributes that force the replacement. */
  forcedBy: z.array(z.string()),
  /** Short phrases such as "tainted", "deposed", "imported" or "moved from `x`". */
  remarks: z.array(z.string()),
});
export type Change = z.infer<typeof Change>;

export const MAX_LISTED_CHANGES = 1000;

export const ChangeList = z.object({
  listed: z.array(Change).max(MAX_LISTED_CHANGES),
  omitted: z.int(),
});
export type ChangeList = z.infer<typeof ChangeList>;

/** What a finished plan says, short of the list of changes. */
export const PlanSummary = z.object({
  /** From the exit code: a move or a changed output has changes and no counts. */
  hasChanges: z.boolean(),
  counts: Counts,
  /** Action words that this version cannot count. Any one blocks the plan. */
  unknownActions: z.array(z.string()),
  /** A keyed hash of the changes with their values, and of the files that it changed: equal exactly when two plans do the same. */
  fingerprint: z.string(),
  outputs: PlannedOutputs,
  /** The Terragrunt dependencies whose mock outputs went into it. Any one makes it a preview. */
  mocked: z.array(z.string()),
  /** Absent when it changed none, and in a plan that release 0.1.0 made. */
  files: ChangedFiles.optional(),
  /** The state that it was made from. */
  state: StateFacts.optional(),
  /** Why Terragrunt leaves the unit out, as a clause. Nothing was planned, and there are no changes. */
  skipped: z.string().optional(),
  /** Null when the stack has no policies. */
  policy: PolicyResult.nullable(),
  /** Such as "tofu 1.11.5". */
  binaryVersion: z.string(),
  engine: EngineUsed.optional(),
  downgrades: z.array(RefusedDowngrade).optional(),
  /** The SHA-256 of the stored bundle. A preview or a plan with no changes stores none. */
  bundleDigest: z.string().nullable(),
});
export type PlanSummary = z.infer<typeof PlanSummary>;

/** A replacement or a forget loses a resource just as a delete does, so both count. */
export function lostResources(counts: Counts): number {
  return counts.destroy + counts.forget;
}
