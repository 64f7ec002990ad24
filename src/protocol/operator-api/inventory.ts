import { z } from "zod";
import { InventoryItem } from "../../domain/drift/inventory.ts";

/** Posted to have the default branch's stacks found, and with `check`, those that have a schedule checked now. */
export const InventoryRequest = z.object({ check: z.boolean() });

export const InventoryReply = z.object({
  /** Whether the stacks are still being found, and how many checks are under way. */
  finding: z.boolean(),
  checking: z.int(),
  /** The pools that have no worker, when no run is waiting for any other. */
  stalled: z.array(z.string()),
  /** The commit of the default branch whose stacks these are. */
  commit: z.string().nullable(),
  stacks: z.array(InventoryItem),
  /** Why the stacks could not be found. */
  fault: z.string().nullable(),
  issue: z.object({ url: z.string().nullable(), trouble: z.string().nullable() }),
});
export type InventoryReply = z.infer<typeof InventoryReply>;
