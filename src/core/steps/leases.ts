import type { Draft } from "../draft.ts";
import { isRunning } from "../run.ts";
import { endApply } from "./applied.ts";
import { FEW_ATTEMPTS, retry } from "./setbacks.ts";

export interface Heartbeats {
  /** The runs whose worker was heard from within the lease. */
  alive: ReadonlySet<string>;
  leaseMs: number;
}

/** A run that changed nothing is made again. An apply that had started is not: the same plan would apply twice. */
export function expireLeases(draft: Draft, { alive, leaseMs }: Heartbeats): void {
  for (const run of draft.docket.runs.filter(isRunning)) {
    run.silentSince = alive.has(run.id) ? null : (run.silentSince ?? draft.now);
    if (run.silentSince === null || draft.now - run.silentSince < leaseMs) continue;
    if (run.task.kind === "apply" && run.phase === "started") {
      const problem = { summary: "The worker went silent during the apply.", remedy: "" };
      run.phase = "lost";
      endApply(draft, run, run.task, { kind: "apply-unknown", problem, erroredState: false });
    } else {
      const remedy = "An operator should look for workers that crash or run out of memory. Then comment `/plan`.";
      retry(draft, run, { summary: "The worker went silent.", remedy }, FEW_ATTEMPTS);
    }
  }
}
