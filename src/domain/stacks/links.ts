import { z } from "zod";
import { Problem } from "../text/problem.ts";

/** A hash of where a state lives: its backend and workspace. */
export const StateId = z.string().regex(/^[0-9a-f]{16}$/);

/** One output of an upstream. `from` is as planlock.yml names it; it has several states when it leaves the target out. */
export const OutputRef = z.object({ from: z.string(), output: z.string(), states: z.array(StateId) });
export type OutputRef = z.infer<typeof OutputRef>;

/** A stack's place in the graph. A removed stack has the place that it had in the code that it is planned from. */
export const Links = z.object({
  /** The nearest affected stacks upstream, by edges of any kind, also through stacks that are not affected. */
  after: z.array(StateId),
  /** The removed stacks that were upstream of it on the base. They are destroyed after it has let go of them. */
  formerlyAfter: z.array(StateId),
  /** Every edge that carries outputs, one for each upstream. Null stands for all of its outputs. */
  reads: z.array(
    z.object({
      state: StateId,
      outputs: z.array(z.string()).nullable(),
      /** The upstream needs this stack too, so neither waits for the other. A change there still voids a plan here. */
      circular: z.literal(true).optional(),
    }),
  ),
  inputs: z.array(OutputRef.extend({ variable: z.string() })),
  /** Its `targets_from`, on the `TargetList` and on each target that came of it. */
  targetsFrom: OutputRef.nullable(),
  /** Its `outputs`. */
  promised: z.array(z.string()),
  /** The outputs that other stacks name in `inputs`, and those that they name in `targets_from`. */
  exported: z.array(z.string()),
  listed: z.array(z.string()),
  /** It has `targets_from: workspaces`, so reading it gives its backend's workspaces in place of outputs. */
  listsWorkspaces: z.literal(true).optional(),
  /** Why it is not planned, as when other stacks lead to its state too. */
  blocked: Problem.optional(),
});
export type Links = z.infer<typeof Links>;
