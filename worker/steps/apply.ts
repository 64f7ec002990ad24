import { inspect } from "node:util";
import { type ApplyOutcome, UNKNOWN_REMEDY } from "../drivers/commands/apply-outcome.ts";
import type { Driver, PreparedApply } from "../drivers/driver.ts";
import { sensitiveValues } from "../drivers/plan/sensitive-values.ts";
import { findUnsaved } from "../drivers/state/errored-state.ts";
import { sensitiveInState } from "../drivers/state/sensitive-state.ts";
import { factsOf } from "../drivers/state/state-facts.ts";
import { ProcessSurvived } from "../engines/execute.ts";
import type { ClaimedRun, Ending } from "../runs/run.ts";
import { withholdSecrets } from "../runs/sealed-outputs.ts";
import type { Started } from "./ask-to-start.ts";
import type { WorkerContext } from "./context.ts";
import { hideInProblems } from "./hide-sensitive.ts";
import { give, type Step } from "./step.ts";

const PULL_TIMEOUT_MS = 120_000;

/** `survived` when one of the apply's processes could not be ended, and may still write. */
async function launch(
  prepared: PreparedApply,
  run: ClaimedRun,
): Promise<{ outcome: ApplyOutcome; survived?: boolean }> {
  try {
    const outcome = await prepared.apply(run.interruption.applySignal);
    if (outcome.kind === "applied") return { outcome: withholdSecrets(outcome.outputs, run.sealing) };
    const { applyProblem: interrupted, limitProblem: limit } = run.interruption;
    if (outcome.kind === "apply-unknown" && limit !== undefined) {
      const { summary, remedy } = outcome.problem;
      const problem = { summary: `${limit.summary} ${summary}`, remedy };
      return { outcome: { ...outcome, problem } };
    }
    if (outcome.kind !== "apply-failed" || interrupted === undefined) return { outcome };
    return { outcome: { ...outcome, problems: [interrupted, ...outcome.problems] } };
  } catch (error) {
    run.log.write(`The worker failed: ${inspect(error, { maxStringLength: null })}`);
    const summary = "The worker failed during the apply, and could not tell how it ended.";
    const problem = { summary, remedy: UNKNOWN_REMEDY };
    return { outcome: { kind: "apply-unknown", problem }, survived: error instanceof ProcessSurvived };
  }
}

/** The apply's outcome stands without it, and must not wait long for a backend that has gone. */
function stateAfterApply(driver: Driver, { interruption }: ClaimedRun): Promise<string | undefined> {
  const signal = AbortSignal.any([interruption.haltSignal, AbortSignal.timeout(PULL_TIMEOUT_MS)]);
  return driver.commands.pullState(signal).catch(() => undefined);
}

/** It neither throws nor stops: once started, an apply ends as applied, failed or unknown. */
export const apply: Step<
  WorkerContext & Started & { driver: Driver; prepared: PreparedApply },
  { ending: Ending },
  never
> = async ({ directory: { paths }, run, driver, prepared }) => {
  const { outcome, survived } = await launch(prepared, run);
  // Before any other command, which the stack's code could use to replace what the apply left.
  const mayHaveLeft = outcome.kind !== "applied" && !survived;
  const unsaved = mayHaveLeft ? await findUnsaved(paths, prepared.workingPath).catch(() => undefined) : undefined;
  const pulled = survived ? undefined : await stateAfterApply(driver, run);
  const state = pulled === undefined ? undefined : factsOf(pulled);
  if (outcome.kind === "applied") return give({ ending: { outcome: { ...outcome, ...(state && { state }) } } });
  const report = { erroredState: false, ...unsaved?.report, ...(state && { state }) };
  const erroredState = unsaved === undefined ? "unread" : unsaved.state;
  if (outcome.kind === "apply-failed") {
    // Only a state has the values that the apply itself made.
    const states = [pulled ?? "", unsaved?.state instanceof Buffer ? unsaved.state.toString() : ""];
    const values = [...sensitiveValues(prepared.json), ...states.flatMap(sensitiveInState)];
    outcome.problems = hideInProblems(outcome.problems, values, run.redactor);
  }
  return give({ ending: { outcome: { ...outcome, ...report }, erroredState } });
};
