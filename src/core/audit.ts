import { z } from "zod";
import { Counts } from "./changes.ts";
import { PolicyResult, ProbeResult } from "./rollout.ts";

export const AuditEvent = z.object({
  v: z.literal(1),
  at: z.number(),
  kind: z.enum([
    "command-accepted",
    "command-refused",
    "planned",
    "plan-failed",
    "approved",
    "destroy-allowed",
    "abandoned",
    "hold-taken",
    "hold-released",
    "hold-orphaned",
    "hold-diverged",
    "unlocked",
    "apply-started",
    "applied",
    "apply-failed",
    "apply-unknown",
    "merged-unapplied",
    "promoted",
    "probed",
    "frozen",
    "freeze-lifted",
    "freeze-overridden",
  ]),
  pull: z.int().nullable(),
  head: z.string().nullable(),
  actor: z.string().optional(),
  stackId: z.string().optional(),
  planId: z.string().optional(),
  runId: z.string().optional(),
  commandId: z.string().optional(),
  counts: Counts.optional(),
  bundleDigest: z.string().optional(),
  approvers: z.array(z.string()).optional(),
  /** On `planned`. */
  policy: PolicyResult.optional(),
  /** On `probed`, whose `planId` is that of the apply that was probed, where that is still known. */
  probes: z.array(ProbeResult).optional(),
  /** A command's name, a refusal's codes, or the reason that a person gave. */
  detail: z.string().optional(),
});
export type AuditEvent = z.infer<typeof AuditEvent>;
