import { z } from "zod";
import type { RunLimits } from "../../src/config/operator/limits.ts";

/** What a worker tells the watchdog about a command's limits. */
export interface LimitOrders {
  most: RunLimits;
  /** The run's directory. */
  root: string;
  /** A directory in it that only the worker writes, with hard links to its caches. It does not count. */
  tools: string;
  /** A file in it behind which the worker reserves room for a state. Only its contents count. */
  reserve: string;
  /** The plan file, as the run sees it. */
  plan: string;
  /** When the run began, and how much of the file system of `root` was taken then. */
  start: { at: number; taken: number };
  /** The words before a program that have the kernel refuse it processes far beyond the limit. It may be empty. */
  backstop: readonly string[];
}

/** A limit that a command passed. */
export const Breach = z.object({
  resource: z.enum(["processes", "memory", "disk"]),
  used: z.number(),
  /** Below the operator's limit when the machine has less room than that. */
  allowed: z.number(),
  /** The most that was killed. Only an apply is spared anything. */
  killed: z.enum(["nothing", "programs", "providers", "everything"]),
});
export type Breach = z.infer<typeof Breach>;
export type Resource = Breach["resource"];
