import { z } from "zod";
import { Counts } from "../../domain/plans/changes.ts";
import { Outcome } from "../../domain/runs/outcome.ts";
import { DiscoveryRequest } from "../../domain/stacks/discovery.ts";
import { EngineUsed } from "../../domain/stacks/engine.ts";
import { Stack } from "../../domain/stacks/stack.ts";
import { LastApply } from "../../domain/states/lineage.ts";
import { RunFiles } from "../artifacts/run-files.ts";
import { GrantedKeys } from "../artifacts/run-keys.ts";

/**
 * What a worker and a server say to each other: a POST of JSON to `RUNS_PATH/<step>`, with the worker's token as
 * its bearer. Every step may be repeated with the same lease, so a worker retries whatever gets no 2xx answer,
 * except a 400 to anything but a result, and a claim that is denied. `hello` belongs to no run, and only shows whether the token is accepted.
 * Bundles, and files that are too large to go with their result, go as artifacts/blob-requests.ts says.
 */
export const RUNS_PATH = "/internal/v1/runs";

/** How long a discovery's slot may stand empty for the plans that follow it. */
export const MAX_HANDOVER_MS = 3000;

export const RunId = z.string().regex(/^[0-9a-f]{12}$/);

/** The whole payload of a queued run. It grants nothing: the claim does. */
export const Ticket = z.object({ v: z.literal(1), subject: z.string(), runId: RunId });
export type Ticket = z.infer<typeof Ticket>;

/** The body of `claim`, `heartbeat` and `start`. The worker invents a random lease for each job that it takes. */
export const Lease = z.object({
  ticket: Ticket,
  lease: z.string().min(16).max(64),
  /** Absent from a worker that keeps plans and logs in Redis. It may finish its runs, and gets no more. */
  protocol: z.literal(2).optional(),
  /** From the granted claim. It shows whose a result is, however late that comes. */
  receipt: z.string().max(256).optional(),
});
export type Lease = z.infer<typeof Lease>;

/** The value of each variable in `inputs`, sealed with the run's key. */
export const Given = z.record(z.string(), z.object({ hash: z.string(), sealed: z.string() }));
export type Given = z.infer<typeof Given>;

/** A plan's id is the id of the run that made it. */
export const Job = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("discover"), request: DiscoveryRequest }),
  z.object({
    kind: z.literal("plan"),
    stack: Stack,
    preview: z.boolean(),
    given: Given,
    lastApply: LastApply.optional(),
  }),
  /** Reads the state's outputs, with the stack's plan credentials. It changes nothing, and creates no workspace. */
  z.object({ kind: z.literal("read"), stack: Stack, lastApply: LastApply.optional() }),
  /** Finds which state the stack's backend has, in the same way. */
  z.object({ kind: z.literal("inspect"), stack: Stack, lastApply: LastApply.optional() }),
  /** Runs the stack's probes, reading its outputs as `read` does if they need any. */
  z.object({ kind: z.literal("probe"), stack: Stack, lastApply: LastApply.optional() }),
  z.object({
    kind: z.literal("apply"),
    /** With the `code` and `settings` that the plan was made from. */
    stack: Stack,
    given: Given,
    planId: RunId,
    bundleDigest: z.string(),
    binaryVersion: z.string(),
    engine: EngineUsed.optional(),
    /** What people approved. The worker derives them again from the plan file, and applies only if they agree. */
    counts: Counts,
  }),
]);
export type Job = z.infer<typeof Job>;

export const Remote = z.object({
  id: z.int(),
  owner: z.string(),
  name: z.string(),
  cloneUrl: z.string(),
  /** Reads this repository's contents and nothing else. */
  token: z.string(),
  /** The names that the checkout gives its branches. Only a pull request has a head. */
  branches: z.object({ base: z.string(), head: z.string().nullable() }).optional(),
});
export type Remote = z.infer<typeof Remote>;

/** For a run whose repository may take modules and submodules from others. The token reads just those. */
export const ModuleAccess = z.object({
  /** Such as `https://github.com`. */
  gitUrl: z.string(),
  /** Each as `owner/name`, spelt as the operator did. */
  repositories: z.array(z.string()),
  token: z.string(),
});
export type ModuleAccess = z.infer<typeof ModuleAccess>;

/** The keys of one run, and where its bundle goes. With the lease, this is all the access to storage that a worker has. */
export const StorageAccess = z.object({ keys: GrantedKeys, store: z.enum(["database", "s3"]) });
export type StorageAccess = z.infer<typeof StorageAccess>;

export const ClaimReply = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("granted"),
    job: Job,
    remote: Remote,
    modules: ModuleAccess.nullable(),
    storage: StorageAccess,
    /** What the stack's last apply withheld of its outputs. */
    withheld: z.array(z.string()).default([]),
    heartbeatMs: z.int(),
    receipt: z.string(),
    /** Where PostgreSQL is, so that the run is kept from it. `host` may be the directory of a socket. */
    database: z.object({ host: z.string(), port: z.int() }).optional(),
  }),
  z.object({ kind: z.literal("dropped") }),
]);
export type ClaimReply = z.infer<typeof ClaimReply>;

/** `cancelled` interrupts any run. `forgotten` interrupts any run but an apply that has started. */
export const HeartbeatReply = z.object({ kind: z.enum(["wanted", "cancelled", "forgotten"]) });
export type HeartbeatReply = z.infer<typeof HeartbeatReply>;

/**
 * Asked when an apply is fully prepared. `started` is given to one lease, ever; after `dropped` the worker sends no
 * result.
 */
export const StartReply = z.object({ kind: z.enum(["started", "dropped", "too-late"]) });
export type StartReply = z.infer<typeof StartReply>;

export const Report = Lease.extend({ outcome: Outcome });
export type Report = z.infer<typeof Report>;

/** The body of `result`. */
export const ResultRequest = Report.extend({ files: RunFiles.optional() });
export type ResultRequest = z.infer<typeof ResultRequest>;

/** The report has been taken. Unless `stored` is true, its files have not. */
export const ResultReply = z.strictObject({ stored: z.boolean().optional() });
export type ResultReply = z.infer<typeof ResultReply>;
