import { z } from "zod";
import type { AuditEvent } from "./audit.ts";

export const ApplyOutcome = z.enum(["running", "applied", "failed", "unknown"]);
export type ApplyOutcome = z.infer<typeof ApplyOutcome>;

const OUTCOMES: Partial<Record<AuditEvent["kind"], ApplyOutcome>> = {
  "apply-started": "running",
  applied: "applied",
  "apply-failed": "failed",
  "apply-unknown": "unknown",
};

/** What an entry says of an apply, if it starts or ends one. */
export function applyStepOf(event: AuditEvent): { run: string; stack: string; outcome: ApplyOutcome } | undefined {
  const { runId: run, stackId: stack } = event;
  const outcome = OUTCOMES[event.kind];
  return outcome === undefined || run === undefined || stack === undefined ? undefined : { run, stack, outcome };
}
