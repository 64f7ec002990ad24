import { endApply } from "../applies/apply-results.ts";
import { type Draft, asDraftOf } from "../subjects/draft.ts";
import type { SubjectKind } from "../subjects/subject.ts";
import { refusedResult } from "./refused-result.ts";
import { FEW_ATTEMPTS, retry } from "./retries.ts";
import { isRunning } from "./run.ts";

export interface Heartbeats {
  /** The runs whose worker was heard from within the lease. */
  alive: ReadonlySet<string>;
  /** For a run whose worker could not deliver its result, the HTTP status that it got. */
  refused?: ReadonlyMap<string, number>;
  leaseMs: number;
}

/** Few, because the same run gives the same result, which is likely to be refused again. */
const REFUSED_ATTEMPTS = 3;

/** A run that changed nothing is made again. An apply that had started is not: the same plan would apply twice. */
export function expireLeases(draft: Draft<SubjectKind>, { alive, refused, leaseMs }: Heartbeats): void {
  for (const run of draft.record.runs.filter(isRunning)) {
    run.silentSince = alive.has(run.id) ? null : (run.silentSince ?? draft.now);
    if (run.silentSince === null || draft.now - run.silentSince < leaseMs) continue;
    const status = refused?.get(run.id);
    const refusal = status === undefined ? undefined : refusedResult(status);
    if (run.task.kind === "apply" && run.phase === "started") {
      const summary = refusal
        ? `${refusal.summary} ${refusal.remedy} Once it arrives, it corrects what is said here of the apply.`
        : "The worker went silent during the apply.";
      const problem = { summary, remedy: "" };
      run.phase = "lost";
      endApply(asDraftOf(draft, "pull"), run, run.task, { kind: "apply-unknown", problem, erroredState: false });
    } else if (refusal !== undefined) {
      retry(draft, run, { ...refusal, remedy: `${refusal.remedy} Then comment \`/plan\`.` }, REFUSED_ATTEMPTS);
    } else {
      const remedy = "An operator should look for workers that crash or run out of memory. Then comment `/plan`.";
      retry(draft, run, { summary: "The worker went silent.", remedy }, FEW_ATTEMPTS);
    }
  }
}
