import { inspect } from "node:util";
import type { Logger } from "pino";
import { StorageFault } from "../../src/protocol/artifacts/blobs.ts";
import type { Problem } from "../../src/domain/text/problem.ts";
import type { Job } from "../../src/protocol/runs/messages.ts";
import { LogUploader } from "../delivery/log-uploader.ts";
import { DownloadUnreachable } from "../downloads/failures.ts";
import { ProcessSurvived } from "../engines/execute.ts";
import { faultName } from "../faults.ts";
import { LATE_SOURCE_DELAYS_MS, mayBeLateSource } from "../modules/late-sources.ts";
import { PackageUnreachable } from "../packages/refusal.ts";
import { SecretsUnreachable } from "../secrets/secrets.ts";
import { pause } from "../waiting.ts";
import { GitUnreachable } from "../checkout/git-cache.ts";
import { RunDirectory } from "../run-directory/run-directory.ts";
import { apply, type Ending } from "../jobs/apply.ts";
import { discoverApart } from "../jobs/discover-apart.ts";
import { inspectState } from "../jobs/inspect.ts";
import { plan } from "../jobs/plan.ts";
import { probe } from "../jobs/probe.ts";
import { read } from "../jobs/read.ts";
import { type Facilities, type Run, StorageUnreachable } from "./run.ts";
import { takePath } from "../steps/take-path.ts";

function problemOf(fault: unknown): Problem {
  const again = "then comment `/plan`.";
  if (fault instanceof GitUnreachable || fault instanceof SecretsUnreachable) return fault.problem;
  if (fault instanceof PackageUnreachable || fault instanceof DownloadUnreachable) return fault.problem;
  if (fault instanceof StorageUnreachable) {
    return {
      summary: "The store of plans did not answer.",
      remedy: `Check that Redis is up and has memory left, and any S3 bucket in \`storage\`, ${again}`,
    };
  }
  return { summary: "The worker met an unexpected error.", remedy: `Ask an operator to read the run log, ${again}` };
}

/** The run's log goes to the store too, so it cannot explain a fault of the store. */
function detailsOf(fault: unknown, runId: string): string {
  if (!(fault instanceof StorageUnreachable)) return `\`planlock logs ${runId}\` has the details.`;
  return fault.cause instanceof StorageFault ? fault.cause.message : "Check that Redis is up and has memory left.";
}

/** What a job leaves to be settled. */
export interface Performed {
  ending: Ending;
  directory: RunDirectory | undefined;
}

type StackJob = Exclude<Job, { kind: "discover" }>;

async function performIn(directory: RunDirectory, job: StackJob, run: Run, facilities: Facilities): Promise<Ending> {
  const { stack } = job;
  // An apply goes where its plan was made, and a probe takes the stack's path only while it reads outputs.
  if (job.kind === "apply") return apply(job, directory, run, facilities);
  if (job.kind === "probe") return { outcome: await probe(job, directory, run, facilities) };
  const occupied = await takePath({ stack }, directory, run, facilities);
  if (occupied !== undefined) return { outcome: occupied };
  if (job.kind === "plan") return plan(job, directory, run, facilities);
  if (job.kind === "inspect") return inspectState(job, directory, run, facilities);
  return read(job, directory, run, facilities);
}

/** Does a claimed job. A fault becomes its outcome. */
export async function perform(job: Job, run: Run, facilities: Facilities, log: Logger): Promise<Performed> {
  const { runId } = run.lease.ticket;
  const subject = `${run.remote.owner}/${run.remote.name}${job.kind === "discover" ? "" : `, stack ${job.stack.id}`}`;
  run.log.write(`Run ${runId}: ${job.kind} in ${subject}, on ${new Date().toISOString().slice(0, 10)} (times are UTC)`);

  const feed = new LogUploader(runId, run.log, facilities.artifacts.live);
  let directory: RunDirectory | undefined;
  let ending: Ending;
  try {
    run.interruption.signal.throwIfAborted();
    if (job.kind === "discover") {
      ending = { outcome: await discoverApart(job.request, run, facilities.discovery) };
    } else {
      const delays = [...LATE_SOURCE_DELAYS_MS];
      for (let round: StackJob = job; ;) {
        directory = await RunDirectory.create(facilities.keys, run.remote.name);
        ending = await performIn(directory, round, run, facilities);
        const delayMs = mayBeLateSource(ending.outcome, run.log) ? delays.shift() : undefined;
        if (round.kind === "apply" || (ending.replanWith === undefined && delayMs === undefined)) break;
        const used = directory;
        directory = undefined;
        await used.remove();
        round = { ...round, stack: { ...round.stack, settings: ending.replanWith ?? round.stack.settings } };
        if (delayMs === undefined) continue;
        run.log.write(`A module's source may be late. Trying again in ${delayMs / 1000} s`);
        await pause(delayMs, run.interruption.signal);
        run.interruption.signal.throwIfAborted();
      }
    }
  } catch (fault) {
    // Nothing throws once an apply has started, so another attempt is safe.
    ending = { outcome: { kind: "retry", problem: problemOf(fault) } };
    if (fault instanceof ProcessSurvived) ending.erroredState = "unread";
    if (!run.interruption.signal.aborted) {
      run.log.write(inspect(fault, { maxStringLength: null }));
      log.warn({ fault: faultName(fault) }, `${problemOf(fault).summary} ${detailsOf(fault, runId)}`);
    }
  } finally {
    feed.stop();
  }
  return { ending, directory };
}
