import { inspect } from "node:util";
import type { Logger } from "pino";
import { GitUnreachable } from "../../src/discovery/git/git.ts";
import type { Problem } from "../../src/domain/text/problem.ts";
import { StorageFault } from "../../src/protocol/artifacts/blobs.ts";
import type { Job } from "../../src/protocol/runs/messages.ts";
import { LogUploader } from "../delivery/log-uploader.ts";
import { outcomeOf } from "../drivers/driver.ts";
import { ProcessSurvived } from "../engines/execute.ts";
import { ExplainedFault, faultName } from "../faults.ts";
import { APPLY } from "../jobs/apply.ts";
import { discover } from "../jobs/discover.ts";
import { INSPECT } from "../jobs/inspect.ts";
import { PLAN } from "../jobs/plan.ts";
import { PROBE } from "../jobs/probe.ts";
import { READ } from "../jobs/read.ts";
import { LATE_SOURCE_DELAYS_MS, mayBeLateSource } from "../modules/late-sources.ts";
import { RunDirectory } from "../run-directory/run-directory.ts";
import type { WorkerContext, WorkerStop } from "../steps/context.ts";
import type { StepResult } from "../steps/step.ts";
import { pause } from "../waiting.ts";
import { type ClaimedRun, type Ending, StorageUnreachable, type WorkerServices } from "./run.ts";

function problemOf(fault: unknown): Problem {
  const again = "then comment `/plan`.";
  if (fault instanceof GitUnreachable || fault instanceof ExplainedFault) return fault.problem;
  if (fault instanceof StorageUnreachable) {
    return {
      summary: "The store of plans did not answer.",
      remedy: `Check that the database is up and has room, and any S3 bucket in \`storage\`. The worker's log has the cause. Then comment \`/plan\`.`,
    };
  }
  return { summary: "The worker met an unexpected error.", remedy: `Ask an operator to read the run log, ${again}` };
}

/** The run's log goes to the store too, so it cannot explain a fault of the store. */
function detailsOf(fault: unknown, runId: string): string {
  if (!(fault instanceof StorageUnreachable)) return `\`planlock logs ${runId}\` has the details.`;
  return fault.cause instanceof StorageFault ? fault.cause.message : "Check that `TMPDIR` has room for a bundle.";
}

/** The directory is kept until the result is safe on disk. */
export interface Performed {
  ending: Ending;
  directory: RunDirectory | undefined;
}

type StackJob = Exclude<Job, { kind: "discover" }>;

function runSteps(
  job: StackJob,
  context: Omit<WorkerContext, "stack">,
): Promise<StepResult<{ ending: Ending }, WorkerStop>> {
  switch (job.kind) {
    case "plan":
      return PLAN.run({ ...context, ...job });
    case "apply":
      return APPLY.run({ ...context, ...job });
    case "read":
      return READ.run({ ...context, ...job });
    case "inspect":
      return INSPECT.run({ ...context, ...job });
    case "probe":
      return PROBE.run({ ...context, ...job });
  }
}

/** Does a claimed job. A fault becomes its outcome. */
export async function perform(job: Job, run: ClaimedRun, services: WorkerServices, log: Logger): Promise<Performed> {
  const { runId } = run.lease.ticket;
  const subject = `${run.remote.owner}/${run.remote.name}${job.kind === "discover" ? "" : `, stack ${job.stack.id}`}`;
  run.log.write(`Run ${runId}: ${job.kind} in ${subject}, on ${new Date().toISOString().slice(0, 10)} (times are UTC)`);

  let directory: RunDirectory | undefined;

  /** Starts again in a fresh directory when the stack needs another binary, or a module's source may be late. */
  async function attempt(current: StackJob, delays: readonly number[]): Promise<Ending> {
    run.signal.throwIfAborted();
    directory = await RunDirectory.create(services.keys, run.remote.name);
    const result = await runSteps(current, { directory, run, services });
    if (result.ok) return result.value.ending;
    if ("outcome" in result) return { outcome: result.outcome };
    const outcome = outcomeOf(result);
    const delayMs = mayBeLateSource(outcome, run.log) ? delays[0] : undefined;
    if (current.kind === "apply" || (result.replanWith === undefined && delayMs === undefined)) return { outcome };
    const used = directory;
    directory = undefined;
    await used.remove();
    const next = { ...current, stack: { ...current.stack, settings: result.replanWith ?? current.stack.settings } };
    if (delayMs === undefined) return attempt(next, delays);
    run.log.write(`A module's source may be late. Trying again in ${delayMs / 1000} s`);
    await pause(delayMs, run.signal);
    return attempt(next, delays.slice(1));
  }

  const uploader = new LogUploader(runId, run.log, services.artifacts.live);
  let ending: Ending;
  try {
    ending =
      job.kind === "discover" ? await discover(job.request, run, services) : await attempt(job, LATE_SOURCE_DELAYS_MS);
  } catch (fault) {
    // Nothing throws once an apply has started, so another attempt is safe.
    ending = { outcome: { kind: "retry", problem: problemOf(fault) } };
    if (fault instanceof ProcessSurvived) ending.erroredState = "unread";
    if (!run.signal.aborted) {
      run.log.write(inspect(fault, { maxStringLength: null }));
      log.warn({ fault: faultName(fault) }, `${problemOf(fault).summary} ${detailsOf(fault, runId)}`);
    }
  } finally {
    uploader.stop();
  }
  return { ending, directory };
}
