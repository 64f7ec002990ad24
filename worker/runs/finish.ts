import type { Logger } from "pino";
import type { Outcome } from "../../src/domain/runs/outcome.ts";
import type { Outbox } from "../delivery/outbox.ts";
import { faultName } from "../faults.ts";
import { redactOutcome } from "../secrets/redact-outcome.ts";
import type { Performed } from "./perform.ts";
import type { ClaimedRun } from "./run.ts";

/** A command that was interrupted fails, and the interruption is then the true reason. */
function accountForInterruption(outcome: Outcome, { interruption }: ClaimedRun): Outcome {
  if (outcome.kind === "applied" || outcome.kind === "apply-failed" || outcome.kind === "apply-unknown") return outcome;
  // A limit fails the run even if its step could do without the command.
  const hasFailed = outcome.kind === "failed" || outcome.kind === "retry" || interruption.limitProblem !== undefined;
  return hasFailed ? (interruption.outcome ?? outcome) : outcome;
}

function describeOutcome(outcome: Outcome): string {
  const problems = "problems" in outcome ? outcome.problems : "problem" in outcome ? [outcome.problem] : [];
  return [`Result: ${outcome.kind}`, ...problems.map(({ summary }) => `  ${summary}`)].join("\n");
}

/** Saves the result on disk, frees the directory's path, and only then sends the result, which may start the apply there. */
export async function finish(
  { ending, directory }: Performed,
  run: ClaimedRun,
  outbox: Outbox,
  log: Logger,
): Promise<void> {
  const outcome = ending.outcome && redactOutcome(run.redactor, accountForInterruption(ending.outcome, run));
  if (outcome !== null) run.log.write(describeOutcome(outcome));
  const erroredState = ending.erroredState instanceof Buffer ? ending.erroredState : null;
  const diff = ending.diff && { repositoryId: run.remote.id, compressed: ending.diff };
  const files = { log: run.log.contents(), erroredState, diff };
  const delivery = outcome && (await outbox.keep(run.sealing.keys, { ...run.lease, outcome }, files));

  const holdsOnlyCopy = ending.erroredState === "unread" || (erroredState !== null && !delivery?.spooled);
  let removal: Promise<void> | undefined;
  if (holdsOnlyCopy) await directory?.abandon();
  else if (directory !== undefined) {
    await new Promise<void>((onNameFree) => {
      removal = directory
        .remove(onNameFree)
        .catch((fault: unknown) => log.warn({ fault: faultName(fault) }, "A run's directory could not be removed."));
    });
  }

  log.info({ outcome: outcome?.kind ?? "dropped" }, "Run finished.");
  await Promise.all([delivery && outbox.send(delivery), removal]);
}
