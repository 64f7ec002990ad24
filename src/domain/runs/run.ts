import { z } from "zod";
import { Basis } from "../layers/outputs.ts";
import { Counts } from "../plans/changes.ts";
import { DiscoveryRequest } from "../stacks/discovery.ts";
import { EngineUsed } from "../stacks/engine.ts";
import { DEFAULT_POOL } from "../stacks/pool.ts";
import { Stack } from "../stacks/stack.ts";

/** What a plan is valid for: a change to any of these voids it. */
export const Binding = z.object({
  revision: z.int(),
  digest: z.string(),
  generation: z.int(),
  /** Covers the upstream outputs that it reads. Null while they are not known, when no plan is made. */
  upstream: z.string().nullable(),
  /** For the preview of a stack that waits for outputs. */
  deferred: z.boolean(),
  /** The digest of the policies that judged it. */
  policies: z.string().nullable(),
});
export type Binding = z.infer<typeof Binding>;

/** For each variable in `inputs`, the hash under which the record keeps its value. */
export const GivenHashes = z.record(z.string(), z.string());

export const Task = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("discover"), request: DiscoveryRequest, revision: z.int() }),
  z.object({
    kind: z.literal("plan"),
    stack: Stack,
    binding: Binding,
    starts: z.int(),
    preview: z.boolean(),
    given: GivenHashes,
  }),
  z.object({ kind: z.literal("read"), stack: Stack, basis: Basis, starts: z.int() }),
  z.object({ kind: z.literal("inspect"), stack: Stack, revision: z.int() }),
  z.object({ kind: z.literal("probe"), stack: Stack, starts: z.int() }),
  z.object({
    kind: z.literal("apply"),
    stack: Stack,
    given: GivenHashes,
    commandId: z.string(),
    planId: z.string(),
    bundleDigest: z.string(),
    binaryVersion: z.string(),
    engine: EngineUsed.optional(),
    counts: Counts,
  }),
]);
export type Task = z.infer<typeof Task>;
export type TaskOf<Kind extends Task["kind"]> = Extract<Task, { kind: Kind }>;

export const Run = z.object({
  id: z.string(),
  task: Task,
  /** Only an apply gets past `claimed`. A `lost` one is kept so that a late result still finds it. */
  phase: z.enum(["queued", "claimed", "started", "lost"]),
  lease: z.string().nullable(),
  /** The id of the worker token that claimed it. A run that was claimed before there were such tokens has none. */
  claimedBy: z.string().optional(),
  attempt: z.int(),
  /** Why the previous attempt failed. */
  setback: z.string().nullable(),
  notBefore: z.number(),
  /** When a server first found no heartbeat. An outage of the servers or of the database thus never counts as silence. */
  silentSince: z.number().nullable(),
  cancelled: z.boolean(),
  /** When a worker claimed it, for metrics and the queue's page. */
  claimedAt: z.number().optional(),
  /** When an apply was let start. */
  startedAt: z.number().optional(),
  /** The apply has had the identity of its own phase, and the audit log says so. */
  identityIssued: z.literal(true).optional(),
});
export type Run = z.infer<typeof Run>;

export function stateOf({ task }: Pick<Run, "task">): string | undefined {
  return task.kind === "discover" ? undefined : task.stack.state;
}

/** Discovery runs no code and needs no credentials, so it has no pool of its own. */
export function poolOf(task: Task): string {
  return task.kind === "discover" ? DEFAULT_POOL : task.stack.rules.pools[task.kind === "apply" ? "apply" : "plan"];
}

/** Whether a worker has it, as far as is known. */
export function isRunning(run: Run): boolean {
  return run.phase === "claimed" || run.phase === "started";
}
