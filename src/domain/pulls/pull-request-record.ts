import { z } from "zod";
import { Blocker } from "../blockers/blocker.ts";
import { Counts } from "../plans/changes.ts";
import { StoredCommand, type Step } from "../commands/command.ts";
import { Discovery, DiscoveryRequest } from "../stacks/discovery.ts";
import { Footprint } from "../stacks/footprint.ts";
import { Drift } from "../drift/record.ts";
import { SealedValues, OutputsRun } from "../layers/outputs.ts";
import { Run } from "../runs/run.ts";
import { Sha, StateId } from "../stacks/stack.ts";
import { Entry } from "../plans/entry.ts";
import { StateFacts } from "../states/lineage.ts";

/** What a run of kind `inspect` found at a state's address. */
export const Inspection = z.object({
  revision: z.int(),
  result: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("seen"), facts: StateFacts }),
    z.object({ kind: z.literal("failed"), blockers: z.array(Blocker) }),
  ]),
});
export type Inspection = z.infer<typeof Inspection>;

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
