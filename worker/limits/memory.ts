import { readFileSync } from "node:fs";
import { fieldOf, quietly, statusOf } from "../engines/processes.ts";
import type { RunProcess } from "./run-processes.ts";

/**
 * The memory that the kernel cannot take back. A program's code and cached files are left out, and so is address space
 * that is only reserved. `inFiles` is what the run keeps in tmpfs, of which its processes' shared pages are mostly views.
 */
export function memoryOf(processes: readonly RunProcess[], inFiles: number): number {
  const total = (kind: "anonymous" | "shared"): number =>
    processes.reduce((sum, each) => sum + (each.isStarting ? 0 : each[kind]), 0);
  return total("anonymous") + Math.max(total("shared"), inFiles);
}

/** Gives a process only its share of each page that others have too. The kernel walks all its pages for this. */
export function withFairShare(each: RunProcess): RunProcess {
  const rollup = quietly(() => readFileSync(`/proc/${each.thread}/smaps_rollup`, "utf8")) ?? "";
  const anonymous = fieldOf(rollup, "Pss_Anon") ?? fieldOf(rollup, "Pss");
  if (anonymous === undefined) {
    // One that hides its maps keeps the larger figure.
    const hasEnded = fieldOf(statusOf(each.thread), "VmRSS") === undefined;
    return hasEnded ? { ...each, anonymous: 0, shared: 0 } : each;
  }
  const [swapped = 0, shared = 0] = [fieldOf(rollup, "SwapPss"), fieldOf(rollup, "Pss_Shmem")];
  return { ...each, anonymous: (anonymous + swapped) * 1024, shared: shared * 1024 };
}
