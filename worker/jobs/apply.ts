import { stat } from "node:fs/promises";
import { inspect } from "node:util";
import type { StateFacts } from "../../src/domain/states/lineage.ts";
import type { Outcome } from "../../src/domain/runs/outcome.ts";
import type { Settings } from "../../src/domain/stacks/stack.ts";
import { type ApplyOutcome, UNKNOWN_REMEDY } from "../drivers/commands/apply-outcome.ts";
import type { Driver } from "../drivers/driver.ts";
import { findUnsaved, setRoomAside } from "../drivers/state/errored-state.ts";
import { pulledFacts } from "../drivers/state/state-facts.ts";
import { ProcessSurvived } from "../engines/execute.ts";
import { pause } from "../waiting.ts";
import type { RunDirectory } from "../run-directory/run-directory.ts";
import { type ApplyJob, prepareApply } from "./prepare-apply.ts";
import { type Facilities, retryDelayMs, type Run, sealingFor } from "../runs/run.ts";
import { type Sealing, withholdSecrets } from "../runs/sealed-outputs.ts";

const PULL_PATIENCE_MS = 120_000;

export interface Ending {
  /** Null when the server dropped the run, and no result is owed. */
  outcome: Outcome | null;
  /** `unread` when the directory may hold one that could not be read, or is not yet safe to touch. */
  erroredState?: Buffer | "unread" | undefined;
  /** A plan's masked diff, compressed. */
  diff?: Buffer | undefined;
  /** The plan is to be made again with these settings. */
  replanWith?: Settings | undefined;
}

/**
 * A request that got no answer may still have started the apply, so it is repeated through any outage and
 * through a drain. Only the worker's second signal ends the asking.
 */
async function askToStart(
  run: Run,
  { server, leaseMs }: Facilities,
): Promise<"started" | "dropped" | "refused" | "unanswered"> {
  const { haltSignal } = run.interruption;
  while (!haltSignal.aborted) {
    const answer = await server.start(run.lease, haltSignal);
    if (answer.kind === "answered") return answer.reply.kind;
    if (answer.kind === "refused") return "refused";
    await pause(retryDelayMs(leaseMs), haltSignal);
  }
  return "unanswered";
}

/** Never throws: once started, an apply ends as applied, failed or unknown. */
async function launch(
  driver: Driver,
  run: Run,
  sealing: Sealing,
): Promise<{ outcome: ApplyOutcome; survived?: boolean }> {
  try {
    const outcome = await driver.apply(run.interruption.applySignal);
    if (outcome.kind === "applied") return { outcome: withholdSecrets(outcome.outputs, sealing) };
    const interrupted = run.interruption.applyProblem;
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
function stateAfterApply(driver: Driver, { interruption }: Run): Promise<StateFacts | undefined> {
  const signal = AbortSignal.any([interruption.haltSignal, AbortSignal.timeout(PULL_PATIENCE_MS)]);
  return pulledFacts(driver, signal).catch(() => undefined);
}

export async function apply(job: ApplyJob, directory: RunDirectory, run: Run, facilities: Facilities): Promise<Ending> {
  const prepared = await prepareApply(job, directory, run, facilities);
  if (prepared.kind !== "ready") return { outcome: prepared };

  const { paths } = directory;
  const { driver } = prepared;
  const cramped = await setRoomAside(paths, (await stat(paths.plan)).size);
  if (cramped !== undefined) return { outcome: { kind: "failed", problems: [cramped] } };

  const answer = await askToStart(run, facilities);
  if (answer === "dropped") return { outcome: null };
  if (answer !== "started") {
    // The server may count it as started, and `apply-failed` is true either way.
    const summary = "The worker could not get the server's leave to start, so nothing was changed.";
    const remedy = "Check the logs of the server and the worker, then comment `/plan`.";
    return { outcome: { kind: "apply-failed", problems: [{ summary, remedy }], erroredState: false } };
  }

  const { outcome, survived } = await launch(driver, run, sealingFor(run, facilities));
  // Before any other command, which the stack's code could use to replace what the apply left.
  const mayHaveLeft = outcome.kind !== "applied" && !survived;
  const unsaved = mayHaveLeft ? await findUnsaved(paths, driver.workingPath).catch(() => undefined) : undefined;
  const state = survived ? undefined : await stateAfterApply(driver, run);
  if (outcome.kind === "applied") return { outcome: { ...outcome, ...(state && { state }) } };
  const report = { erroredState: false, ...unsaved?.report, ...(state && { state }) };
  return { outcome: { ...outcome, ...report }, erroredState: unsaved === undefined ? "unread" : unsaved.state };
}
