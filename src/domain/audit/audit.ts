import { z } from "zod";
import { Counts } from "../plans/changes.ts";
import { Policies, PolicyResult, ProbeResult } from "../rollouts/rollout.ts";
import { EngineUsed } from "../stacks/engine.ts";
import { Code, Package } from "../stacks/stack.ts";

/** What an apply was let start on. The record moves on, so its evidence can rely on nothing else. */
export const ApplyAuthorization = z.object({
  author: z.string(),
  baseRef: z.string(),
  code: Code,
  package: Package.nullable(),
  inputDigest: z.string(),
  binaryVersion: z.string(),
  engine: EngineUsed.optional(),
  command: z.object({ commentId: z.number().nullable(), at: z.number(), arguments: z.array(z.string()) }),
  approvalsNeeded: z.int(),
  reviews: z.array(z.object({ id: z.number(), login: z.string(), commit: z.string().nullable(), at: z.number() })),
  /** Who asked the bot that is its author. */
  askers: z.array(z.string()).optional(),
  /** What the base branch and `require_checks` asked for. The first release did not record it. */
  required: z
    .object({
      approvals: z.int(),
      lastPushApproval: z.boolean(),
      reviewers: z.array(z.object({ names: z.array(z.string()), needed: z.int(), members: z.array(z.string()) })),
      checks: z.array(
        z.object({
          name: z.string(),
          appId: z.int().nullable(),
          passed: z.array(z.object({ kind: z.enum(["run", "status"]), id: z.number() })),
        }),
      ),
    })
    .optional(),
  maxDestroy: z.int(),
  allowedBy: z.string().nullable(),
  policies: Policies.nullable(),
  probes: z.int(),
});
export type ApplyAuthorization = z.infer<typeof ApplyAuthorization>;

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
    "state-accepted",
    "state-recovered",
    "hold-taken",
    "hold-released",
    "hold-orphaned",
    "hold-diverged",
    "unlocked",
    "apply-started",
    "identity-issued",
    "applied",
    "apply-failed",
    "apply-unknown",
    "merged-unapplied",
    "promoted",
    "probed",
    "frozen",
    "freeze-lifted",
    "freeze-overridden",
    "log-broken",
    "records-repaired",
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
  /** On `apply-started`. The name is part of the hashed audit chain, so it cannot change. */
  grounds: ApplyAuthorization.optional(),
  /** On `planned`. */
  policy: PolicyResult.optional(),
  /** On `probed`, whose `planId` is that of the apply that was probed, where that is still known. */
  probes: z.array(ProbeResult).optional(),
  /** A command's name, a refusal's codes, an identity's name, or the reason that a person gave. */
  detail: z.string().optional(),
});
export type AuditEvent = z.infer<typeof AuditEvent>;

export function endsApply(kind: AuditEvent["kind"]): boolean {
  return kind === "applied" || kind === "apply-failed" || kind === "apply-unknown";
}
