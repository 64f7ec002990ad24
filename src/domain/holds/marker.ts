import { z } from "zod";
import { Code, StateId } from "../stacks/stack.ts";

/** A hold as the summary comment's marker stores it, to outlive the database. It never says that an apply succeeded. */
export const Mark = z.object({
  state: StateId,
  stackId: z.string(),
  takenAt: z.number(),
  /** `applying` is written before the apply may start. */
  phase: z.enum(["held", "applying", "ended"]),
  code: Code.nullable(),
  /** The apply that `phase` speaks of. That it is absent does not show that none has started. */
  run: z.string().optional(),
  unsaved: z.literal(true).optional(),
});
export type Mark = z.infer<typeof Mark>;

/** A hold that has ended. */
export const Release = z.object({
  state: StateId,
  takenAt: z.number(),
  /** Whether an apply may have started under it. */
  applied: z.boolean(),
  unlocked: z.literal(true).optional(),
  unsaved: z.literal(true).optional(),
});
export type Release = z.infer<typeof Release>;

/** What a pull request's summary comment tells a database that has gone back. */
export const Marker = z.object({
  /** Random, and new whenever anything below changes. A counter could reach the same value again after a restore. */
  stamp: z.string(),
  /** When the stamp was made, by a server's clock. */
  at: z.number(),
  marks: z.array(Mark),
  /** The last one of each state, newest first. */
  released: z.array(Release),
  /** A hash of its plans' ids. Empty once it has merged. */
  plans: z.string(),
  /** Whether its merge has been judged. */
  merged: z.boolean(),
});
export type Marker = z.infer<typeof Marker>;

/** The marker has to fit in the summary comment. */
export const MAX_HOLDS = 1000;
