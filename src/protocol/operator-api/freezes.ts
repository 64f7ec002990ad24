import { z } from "zod";
import { Freeze } from "../../domain/rollouts/rollout.ts";

/** The body of a POST to a repository's `freezes`. `by` is the caller's own word: the operator token names nobody. */
export const FreezeRequest = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("set"),
    by: z.string().min(1).max(100),
    name: z.string().regex(/^[A-Za-z0-9][\w.-]{0,62}$/, "A name has up to 63 letters, digits, `.`, `_` and `-`."),
    reason: z.string().trim().min(1, "Give a reason.").max(500, "Keep the reason under 500 characters."),
    stacks: z.array(z.string().min(1).max(500)).max(100, "Name at most 100 stacks or globs."),
    /** From the server's own time, so that a laptop's clock cannot shorten it. Null lasts until it is lifted. */
    forMs: z.int().positive().nullable(),
  }),
  z.object({ kind: z.literal("lift"), by: z.string().min(1).max(100), name: z.string() }),
]);
export type FreezeRequest = z.infer<typeof FreezeRequest>;

/** The operators' freezes that are on, and the stacks whose apply has started and so goes on. */
export const FreezesReply = z.object({ freezes: z.array(Freeze), running: z.array(z.string()) });
export type FreezesReply = z.infer<typeof FreezesReply>;
