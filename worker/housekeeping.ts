import type { Logger } from "pino";
import { sealParcel } from "../src/protocol/artifacts/parcel.ts";
import { sealFiles } from "../src/protocol/artifacts/run-files.ts";
import type { Spool } from "./delivery/spool.ts";
import { UNKNOWN_REMEDY } from "./drivers/commands/apply-outcome.ts";
import { outputFiles, readTranscript } from "./drivers/commands/transcript.ts";
import { findUnsaved } from "./drivers/state/errored-state.ts";
import { faultName } from "./faults.ts";
import type { Leftovers, Salvage } from "./run-directory/leftovers.ts";
import { RunLog } from "./run-log.ts";
import { Redactor } from "./secrets/redactor.ts";
import { pause } from "./waiting.ts";

const DIED = { summary: "The worker died during the apply.", remedy: UNKNOWN_REMEDY };

/**
 * Puts the log and any errored state of a dead worker's apply in the outbox. Its outcome stays unknown, and is reported
 * only when the state was not saved, so that the server blocks it.
 */
export function salvageInto(spool: Spool, log: Logger): Salvage {
  return async (paths, { runId, stackPath, secrets, lease }, keys) => {
    const { stdoutFile, stderrFile } = outputFiles(paths, "apply");
    const redactor = new Redactor();
    redactor.add(...secrets);
    const output = new RunLog(redactor);
    await readTranscript([stdoutFile, stderrFile], output, redactor);
    const unsaved = await findUnsaved(paths, stackPath);
    const erroredState = unsaved.state ?? null;
    // It was never launched, and the run's log belongs to a later attempt.
    if (output.contents().length === 0 && erroredState === null) return;
    const heading = Buffer.from(`Run ${runId}: its worker did not see this apply to the end. The binary said:\n`);
    const outcome = { kind: "apply-unknown", problem: DIED, ...unsaved.report } as const;
    const report = lease !== undefined && outcome.unsaved !== undefined ? { ...lease, outcome } : null;
    const files = await sealFiles(keys, runId, { log: Buffer.concat([heading, output.contents()]), erroredState });
    await spool.write(sealParcel(keys, { runId, report, files }));
    log.warn({ runId, erroredState: erroredState !== null }, "Saved what a dead worker's apply left behind.");
  };
}

export async function removeLeftovers(leftovers: Leftovers, log: Logger): Promise<void> {
  for (const name of await leftovers.candidates()) {
    await leftovers.reclaim(name).catch((error: unknown) => {
      log.warn({ directory: name, fault: faultName(error) }, "A dead worker's run directory could not be cleaned up.");
    });
  }
}

export interface Chore {
  name: string;
  everyMs: number;
  work: () => Promise<unknown>;
}

/** Does the chore now and then again and again, whether or not it fails, until the signal aborts. */
export async function repeat({ name, everyMs, work }: Chore, log: Logger, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    await work().catch((error: unknown) => log.warn({ chore: name, fault: faultName(error) }, "Housekeeping failed."));
    await pause(everyMs, signal);
  }
}
