import { readFileSync } from "node:fs";
import { quietly } from "../engines/processes.ts";
import type { Breach } from "./limit-orders.ts";
import type { RunProcess } from "./run-processes.ts";

/** What is killed of an apply that goes on growing, one step at a time. Until the last, the binary can save its state. */
export const KILL_ORDER: readonly Breach["killed"][] = ["nothing", "programs", "providers", "everything"];
const [PROGRAMS, PROVIDERS, EVERYTHING] = [1, 2, 3];

function argumentsOf({ thread }: RunProcess): string[] {
  return (quietly(() => readFileSync(`/proc/${thread}/cmdline`, "utf8")) ?? "").split("\0");
}

/**
 * The place in `KILL_ORDER` of each process. The binary is known by the plan file among its arguments, and lives only
 * as long as all above it do: the sandbox, Terragrunt, an engine or a wrapper. Without one, nothing is safe to kill.
 */
export function killSteps(processes: readonly RunProcess[], plan: string): Map<number, number> {
  const parents = new Map(processes.map(({ pid, parent }) => [pid, parent]));
  const steps = new Map<number, number>();
  const binaries: number[] = [];
  for (const each of processes) {
    const words = argumentsOf(each);
    if (words.includes(plan)) binaries.push(each.pid);
    steps.set(each.pid, /(^|\/)terraform-provider-[^/]*$/.test(words[0] ?? "") ? PROVIDERS : PROGRAMS);
  }
  for (let pid of binaries.length > 0 ? binaries : parents.keys()) {
    for (; steps.has(pid) && steps.get(pid) !== EVERYTHING; pid = parents.get(pid) ?? 0) steps.set(pid, EVERYTHING);
  }
  return steps;
}
