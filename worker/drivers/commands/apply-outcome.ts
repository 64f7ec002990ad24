import type { Outputs } from "../../../src/domain/runs/outcome.ts";
import type { Problem } from "../../../src/domain/text/problem.ts";
import { FAILURES } from "../../../src/engine/failure.ts";
import type { RunLog } from "../../run-log.ts";
import { exitedWith, type Result, type Session } from "./session.ts";
import type { ReportedOutputs } from "./transcript.ts";

const MAX_OUTPUTS_BYTES = 256 * 1024;

export const UNKNOWN_REMEDY =
  "Compare the real resources with the state, import any that it lacks, and release a leftover lock with " +
  "`force-unlock`. Then comment `/plan`.";

const FAILED_REMEDY = "Some changes may have been made. Fix the cause that the run log shows, then comment `/plan`.";

export type ApplyOutcome =
  | { kind: "applied"; outputs: Outputs }
  | { kind: "apply-failed"; problems: Problem[] }
  | { kind: "apply-unknown"; problem: Problem };

/** Smallest first, so that one huge output costs only itself. */
function recordedOutputs(reported: ReportedOutputs, log: RunLog): Outputs {
  const candidates = Object.entries(reported)
    .filter(([, output]) => !output.sensitive)
    .map(([name, { type = null, value = null }]) => {
      return { name, output: { type, value }, bytes: Buffer.byteLength(JSON.stringify([name, type, value])) };
    })
    .sort((a, b) => a.bytes - b.bytes);
  let total = 0;
  const kept = candidates.filter(({ name, bytes }) => {
    total += bytes;
    if (total > MAX_OUTPUTS_BYTES)
      log.write(`Output ${name} is not recorded: outputs exceed ${MAX_OUTPUTS_BYTES} bytes.`);
    return total <= MAX_OUTPUTS_BYTES;
  });
  return Object.fromEntries(kept.map(({ name, output }) => [name, output]));
}

/** Only exit codes 0 and 1 say that the binary ended in order. A signal or a panic leaves the state in doubt. */
export function applyOutcome(result: Result, session: Session): ApplyOutcome {
  if (exitedWith(result, 0) && session.site.tools.engine !== undefined && !result.applyComplete) {
    const summary = "The engine gave exit code 0, but the binary's output does not say that the apply completed.";
    return { kind: "apply-unknown", problem: { summary, remedy: UNKNOWN_REMEDY } };
  }
  if (exitedWith(result, 0)) return { kind: "applied", outputs: recordedOutputs(result.outputs, session.site.log) };
  if (exitedWith(result, 1)) return { kind: "apply-failed", problems: session.explain(result, FAILED_REMEDY).problems };
  if (result.exit.kind === "not-launched") {
    const summary = "The binary was never launched, so nothing was changed.";
    return { kind: "apply-failed", problems: [{ summary, remedy: "Comment `/plan` for a new plan." }] };
  }
  const summary =
    result.exit.kind === "engine-failed"
      ? `The engine ${FAILURES[result.exit.failure]} during the apply, so what the binary did is not known.`
      : "The binary crashed or was killed during the apply, so the state may lack some of what it did.";
  return { kind: "apply-unknown", problem: { summary, remedy: UNKNOWN_REMEDY } };
}
