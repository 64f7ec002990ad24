import type { Problem } from "../../domain/text/problem.ts";
import type { Root } from "./root.ts";

/** Something wrong with how a tree's stacks are set up, as against what is in their files. */
export interface Fault {
  /** The same for the same fault in another tree. */
  key: string;
  roots: readonly Root[];
  /** Whether planlock.yml alone is at fault, and so blocks every change as an invalid file does. */
  inConfig: boolean;
  /** Whether the stacks could not even wait their turn together. */
  breaksOrder: boolean;
  /** Whether the stack would be given wrong outputs, whatever brings it into a change. */
  breaksReads?: boolean;
  /** A suggestion takes time, and few faults are shown. */
  problem: () => Problem;
}
