import { z } from "zod";
import { Blocker } from "../blockers/blocker.ts";
import { Counts, PlanSummary } from "../plans/changes.ts";
import { StoredCommand, type Step } from "../commands/command.ts";
import { Discovery, DiscoveryRequest } from "../stacks/discovery.ts";
import { Footprint } from "../stacks/footprint.ts";
import { Watch } from "../rollouts/health.ts";
import { Drift } from "../drift/record.ts";
import { Inspection } from "../states/moves.ts";
import { SealedValues } from "../layers/outputs.ts";
import { OutputsRun } from "../layers/outputs-run.ts";
import { Binding, GivenHashes, Run } from "../runs/run.ts";
import { Code, Sha, StateId } from "../stacks/stack.ts";

export const Plan = z.object({
  id: z.string(),
  binding: Binding,
  /** How many applies had started on the state when it was made. */
  starts: z.int(),
  /** What it is applied from. */
  code: Code,
  /** What it was made from, where it has been reused across a push. */
  reusedFrom: Code.optional(),
  path: z.string(),
  preview: z.boolean(),
  given: GivenHashes,
  summary: PlanSummary,
  plannedAt: z.number(),
  /** When the comment first showed this plan, by GitHub's clock. A command must be later. */
  publishedAt: z.number().nullable(),
  /** When it first showed these same changes, perhaps as an earlier plan. An approval must be later. */
  approvableSince: z.number().nullable(),
  /** Who let it exceed `max_destroy`. */
  allowedBy: z.string().nullable(),
  /** It has started to apply, its bundle is unusable, or someone asked for a new one. */
  retired: z.boolean(),
});
export type Plan = z.infer<typeof Plan>;

/** Why a stack is not planned again by itself. */
export const Halt = z.discriminatedUnion("kind", [
  z.object({ kind: z.enum(["plan-failed", "lacks-outputs"]), binding: Binding, blockers: z.array(Blocker) }),
  z.object({ kind: z.enum(["cancelled", "apply-failed", "apply-unknown"]), blockers: z.array(Blocker) }),
]);
export type Halt = z.infer<typeof Halt>;

export const Entry = z.object({
  plan: Plan.nullable(),
  halt: Halt.nullable(),
  abandoned: z.object({ digest: z.string(), by: z.string() }).nullable(),
  /** The outputs that have changed, or may have, while their readers stood still. `all` when it is not known which. */
  changedOutputs: z.union([z.array(z.string()), z.literal("all")]),
  /** The plan whose apply started last. */
  appliedPlanId: z.string().nullable(),
  watch: Watch.nullable(),
});
export type Entry = z.infer<typeof Entry>;

export const FinalStatus = z.enum(["applied", "no-changes", "abandoned", "unapplied"]);
export type FinalStatus = z.infer<typeof FinalStatus>;

export const Ending = z.object({
  kind: z.enum(["closed", "merged"]),
  stacks: z.array(z.object({ id: z.string(), settlement: FinalStatus, counts: Counts.nullable() })),
  /** What a merge left unapplied or unverified, to be reported once. */
  warnings: z.array(Blocker),
  reported: z.boolean(),
});
export type Ending = z.infer<typeof Ending>;

export const Revision = z.object({
  /** Rises with each push or retarget, so that going back to an old commit revives no approval or command. */
  serial: z.int(),
  head: Sha,
  baseRef: z.string(),
  /** The earlier revision whose plans may be reused, until discovery has said which. */
  reusable: z.object({ serial: z.int(), head: Sha }).optional(),
  /** On a bot's pull request: the latest that it can have been pushed, by GitHub's clock. */
  pushedNoLaterThan: z.number().optional(),
  /** On a bot's pull request: the person whose `/plan` lets its code run. */
  plannedBy: z.string().optional(),
});
export type Revision = z.infer<typeof Revision>;

/** Every stored fact about one subject. Statuses are derived from it and never stored. */
export const PullRequestRecord = z.object({
  v: z.literal(1),
  revision: Revision.nullable(),
  discovery: z
    .object({
      request: DiscoveryRequest,
      revision: z.int(),
      result: z.discriminatedUnion("kind", [
        z.object({ kind: z.literal("found"), found: Discovery }),
        z.object({ kind: z.literal("failed"), blockers: z.array(Blocker), footprint: Footprint.optional() }),
      ]),
    })
    .nullable(),
  /** When the stored discovery stopped being current. */
  outdatedSince: z.number().nullable(),
  added: z.array(z.string()),
  entries: z.record(StateId, Entry),
  readings: z.record(StateId, OutputsRun),
  inspections: z.record(StateId, Inspection).optional(),
  values: SealedValues,
  runs: z.array(Run),
  commands: z.array(StoredCommand),
  freezeOverrides: z.array(z.object({ spell: z.string(), revision: z.int(), by: z.string() })),
  auditedReviews: z.array(z.number()),
  /** The other checks that an apply depends on, and since when they have been watched or unmet. */
  watchedChecks: z.object({ names: z.array(z.string()), unmet: z.boolean(), since: z.number() }).optional(),
  summaryCommentId: z.number().nullable(),
  ending: Ending.nullable(),
  drift: Drift.optional(),
  /** Only a base branch's has this: by pull request, the tip up to which the answer to a request of its still holds. */
  cleared: z.record(z.string(), z.object({ request: z.string(), tip: Sha })).optional(),
});
export type PullRequestRecord = z.infer<typeof PullRequestRecord>;

export function emptyRecord(): PullRequestRecord {
  return {
    v: 1,
    revision: null,
    discovery: null,
    outdatedSince: null,
    added: [],
    entries: {},
    readings: {},
    values: {},
    runs: [],
    commands: [],
    freezeOverrides: [],
    auditedReviews: [],
    summaryCommentId: null,
    ending: null,
  };
}

export function entryOf(record: PullRequestRecord, state: string): Entry {
  return (
    record.entries[state] ?? {
      plan: null,
      halt: null,
      abandoned: null,
      changedOutputs: [],
      appliedPlanId: null,
      watch: null,
    }
  );
}

export function plansOf(record: PullRequestRecord): Plan[] {
  return Object.values(record.entries)
    .map(({ plan }) => plan)
    .filter((plan) => plan !== null);
}

/** The latest discovery that succeeded, whether or not it is still current. */
export function lastFound(record: PullRequestRecord): Discovery | undefined {
  return record.discovery?.result.kind === "found" ? record.discovery.result.found : undefined;
}

/** The steps of accepted `/apply` commands that have no result yet. */
export function openSteps(record: PullRequestRecord): { command: StoredCommand; step: Step }[] {
  return record.commands.flatMap((command) =>
    command.progress.kind === "applying"
      ? command.progress.steps.filter((step) => step.result === null).map((step) => ({ command, step }))
      : [],
  );
}
