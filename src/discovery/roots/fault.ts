import type { Problem } from "../../domain/text/problem.ts";
import type { Root } from "./root.ts";

/** A mistake in how a tree's stacks fit together, such as a cycle or a shared state. A syntax error is a `Problem`. */
export interface Fault {
  /** The same for the same fault in another tree. */
  key: string;
  roots: readonly Root[];
  /** Whether planlock.yml alone is at fault, and so blocks every change as an invalid file does. */
  inConfig: boolean;
  /** Whether no order of these stacks exists, as in a cycle. */
  breaksOrder: boolean;
  /** Whether the stack would be given wrong outputs, whatever brings it into a change. */
  breaksReads?: boolean;
  /** Worded on demand, because a "did you mean" suggestion is slow and few faults are shown. */
  problem: () => Problem;
}
