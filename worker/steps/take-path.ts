import { join } from "node:path";
import type { Outcome } from "../../src/domain/runs/outcome.ts";
import type { Bundle } from "../bundle/bundle.ts";
import { randomRunName, RUNS_ROOT } from "../run-directory/run-paths.ts";
import { stableName, takeStablePath } from "../run-directory/stable-path.ts";
import type { WorkerContext, WorkerStop } from "./context.ts";
import { NEXT, type Step } from "./step.ts";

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

function take(name: string, { stack, directory, run, services }: WorkerContext): ReturnType<typeof takeStablePath> {
  const { sandbox, leftovers } = services;
  return takeStablePath(name, directory, { stack, sandbox, leftovers, log: run.log, signal: run.signal });
}

/** Before the checkout: moves the run to the absolute path that all of its stack's runs have. */
export const takePath: Step<WorkerContext, object, WorkerStop> = async (context) => {
  const name = stableName(context.run.remote, context.stack);
  const found = await take(name, context);
  if (found === "in-use") return { ok: false, outcome: BUSY };
  // Refusing would let any user of the machine block a stack for good. What the other path changes shows in the plan.
  if (found === "foreign") {
    context.run.log.write(
      `Another user of this machine has taken ${join(RUNS_ROOT, name)}, so this run has another absolute path than ` +
        "the stack's others. Ask an operator to remove it.",
    );
  }
  return NEXT;
};

/** An apply must run at the path where its plan was made. */
export const takePlannedPath: Step<WorkerContext & { bundle: Bundle }, object, WorkerStop> = async (context) => {
  const found = await take(context.bundle.manifest.directory, context);
  return found === "taken" ? NEXT : { ok: false, outcome: found === "in-use" ? BUSY : OCCUPIED };
};

/** Lets the stack's other runs have its path, while this one goes on without its checkout. */
export const releasePath: Step<WorkerContext, object> = async ({ directory }) => {
  await directory.moveTo(randomRunName());
  return NEXT;
};
