import { join } from "node:path";
import type { Outcome } from "../../src/domain/runs/outcome.ts";
import type { Stack } from "../../src/domain/stacks/stack.ts";
import type { RunDirectory } from "../run-directory/run-directory.ts";
import { RUNS_ROOT } from "../run-directory/run-paths.ts";
import { stableName, takeName } from "../run-directory/stable-path.ts";
import type { Facilities, Run } from "../runs/run.ts";

const BUSY: Outcome = {
  kind: "retry",
  problem: {
    summary: "Another run of this stack kept its directory on the worker for half of the stack's `timeout`.",
    remedy: "Comment again once that run has ended. Under the `bubblewrap` sandbox, runs need not take turns.",
  },
};

const OCCUPIED: Outcome = {
  kind: "plan-unusable",
  problem: {
    summary: "Another user of the worker's machine occupies the directory that this plan must be applied in.",
    remedy: "Nothing was applied. Comment `/plan` for a new plan.",
  },
};

/**
 * Before the checkout: gives the run its stack's path, or for an apply the one that was `planned` in. An outcome ends
 * the run.
 */
export async function takePath(
  { stack, planned }: { stack: Stack; planned?: string },
  directory: RunDirectory,
  { remote, log, interruption: { signal } }: Run,
  { sandbox, leftovers }: Facilities,
): Promise<Outcome | undefined> {
  const name = planned ?? stableName(remote, stack);
  const found = await takeName(name, directory, { stack, sandbox, leftovers, log, signal });
  if (found === "taken") return undefined;
  if (found === "in-use") return BUSY;
  if (planned !== undefined) return OCCUPIED;
  // Refusing would let any user of the machine block a stack for good. What the other path changes shows in the plan.
  log.write(
    `Another user of this machine has taken ${join(RUNS_ROOT, name)}, so this run has another absolute path than ` +
      "the stack's others. Ask an operator to remove it.",
  );
  return undefined;
}
