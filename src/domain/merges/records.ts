import { z } from "zod";
import { Sha } from "../stacks/stack.ts";
import { BranchFields, RunFields } from "../subjects/shared-fields.ts";

/** Every stored fact about a merge queue's commit. Its only runs are discoveries. */
export const MergeQueueRecord = z.object({ kind: z.literal("merge-queue"), ...RunFields.shape, ...BranchFields.shape });
export type MergeQueueRecord = z.infer<typeof MergeQueueRecord>;

/** Every stored fact about the moves of a base branch. Its only runs are discoveries. */
export const BaseRecord = z.object({
  kind: z.literal("base"),
  ...RunFields.shape,
  ...BranchFields.shape,
  /** By pull request: the hash of its discovery request, and the tip up to which that discovery is still right. */
  cleared: z.record(z.string(), z.object({ request: z.string(), tip: Sha })).optional(),
});
export type BaseRecord = z.infer<typeof BaseRecord>;
