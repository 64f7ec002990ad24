import { z } from "zod";
import { BlockerMessage } from "../blockers/blocker.ts";
import { StoredCommand, type Step } from "../commands/command.ts";
import { Marker } from "../holds/marker.ts";
import { Counts } from "../plans/changes.ts";
import { stateOf } from "../runs/run.ts";
import { Sha, StateId } from "../stacks/stack.ts";
import { StateFacts } from "../states/lineage.ts";
import { PlanFields, RunFields } from "../subjects/shared-fields.ts";

/** What a run of kind `inspect` found at a state's address. */
export const Inspection = z.object({
  revision: z.int(),
  result: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("seen"), facts: StateFacts }),
    z.object({ kind: z.literal("failed"), blockers: z.array(BlockerMessage) }),
  ]),
});
export type Inspection = z.infer<typeof Inspection>;

export const FinalStatus = z.enum(["applied", "no-changes", "abandoned", "unapplied"]);
export type FinalStatus = z.infer<typeof FinalStatus>;

export const EndedStack = z.object({ id: z.string(), finalStatus: FinalStatus, counts: Counts.nullable() });

/** How a pull request was closed or merged. */
export const Ending = z.object({
  kind: z.enum(["closed", "merged"]),
  stacks: z.array(EndedStack),
  /** What a merge left unapplied or unverified, to be reported once. */
  warnings: z.array(BlockerMessage),
  reported: z.boolean(),
  /** It was judged on records that a restore has lost, so only the comment still has its stacks. */
  restored: z.literal(true).optional(),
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

/** An admin's `/override-freeze`. `period` is the key of one period of one freeze. */
export const FreezeOverride = z.object({ period: z.string(), revision: z.int(), by: z.string() });

/** Every stored fact about one pull request. Statuses are derived from it and never stored. */
export const PullRequestRecord = z.object({
  kind: z.literal("pull"),
  revision: Revision.nullable(),
  ...RunFields.shape,
  ...PlanFields.shape,
  /** The ids of the stacks that `/plan STACK` asked for. */
  added: z.array(z.string()),
  inspections: z.record(StateId, Inspection).optional(),
  commands: z.array(StoredCommand),
  /** How many answered commands have been dropped from `commands`. */
  forgottenCommands: z.int().optional(),
  freezeOverrides: z.array(FreezeOverride),
  auditedReviews: z.array(z.number()),
  /** The other checks that an apply depends on, and since when they have been watched or unmet. */
  watchedChecks: z.object({ names: z.array(z.string()), unmet: z.boolean(), since: z.number() }).optional(),
  summaryCommentId: z.number().nullable(),
  /** The latest that was made for the summary comment. */
  marker: Marker.optional(),
  ending: Ending.nullable(),
});
export type PullRequestRecord = z.infer<typeof PullRequestRecord>;

export function emptyRecord(): PullRequestRecord {
  return {
    kind: "pull",
    revision: null,
    discovery: null,
    outdatedSince: null,
    added: [],
    entries: {},
    outputsRuns: {},
    values: {},
    runs: [],
    commands: [],
    freezeOverrides: [],
    auditedReviews: [],
    summaryCommentId: null,
    ending: null,
  };
}

/** The steps of accepted `/apply` commands that have no result yet. */
export function openSteps(record: PullRequestRecord): { command: StoredCommand; step: Step }[] {
  return record.commands.flatMap((command) =>
    command.progress.kind === "applying"
      ? command.progress.steps.filter((step) => step.result === null).map((step) => ({ command, step }))
      : [],
  );
}

/** Those of `openSteps` that no worker has been let start. */
export function unstartedSteps(record: PullRequestRecord): { command: StoredCommand; step: Step }[] {
  const started = new Set(record.runs.filter(({ phase }) => phase === "started").map(stateOf));
  return openSteps(record).filter(({ step }) => !started.has(step.state));
}
