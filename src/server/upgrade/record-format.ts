import { z } from "zod";
import { DriftFields } from "../../domain/drift/record.ts";
import { BaseRecord } from "../../domain/merges/records.ts";
import {
  EndedStack,
  Ending,
  FinalStatus,
  FreezeOverride,
  PullRequestRecord,
} from "../../domain/pulls/pull-request-record.ts";
import type { BranchFields, RunFields } from "../../domain/subjects/shared-fields.ts";
import type { SubjectKind } from "../../domain/subjects/subject.ts";
import type { RecordOf } from "../../domain/subjects/subject-record.ts";

/** Redis held every kind of record in the shape of a pull request's, with older names for three fields. */

export const RedisRecord = z.object({
  v: z.literal(1),
  ...PullRequestRecord.omit({ kind: true, outputsRuns: true }).shape,
  readings: PullRequestRecord.shape.outputsRuns,
  freezeOverrides: z.array(z.object({ spell: z.string(), ...FreezeOverride.omit({ period: true }).shape })),
  ending: Ending.extend({
    stacks: z.array(EndedStack.omit({ finalStatus: true }).extend({ settlement: FinalStatus })),
  }).nullable(),
  drift: DriftFields.optional(),
  cleared: BaseRecord.shape.cleared,
});
export type RedisRecord = z.infer<typeof RedisRecord>;

function readBranchFields({ discovery, outdatedSince, runs, revision, ending }: RedisRecord): RunFields & BranchFields {
  const head = revision && { commit: revision.head, branch: revision.baseRef };
  return { discovery, outdatedSince, runs, head, ended: ending !== null };
}

const READERS: { [Kind in SubjectKind]: (stored: RedisRecord) => RecordOf<Kind> } = {
  pull: ({ v: _v, drift: _drift, cleared: _cleared, readings, freezeOverrides, ending, ...same }) => ({
    ...same,
    kind: "pull",
    outputsRuns: readings,
    freezeOverrides: freezeOverrides.map(({ spell, ...rest }) => ({ ...rest, period: spell })),
    ending: ending && {
      ...ending,
      stacks: ending.stacks.map(({ settlement, ...rest }) => ({ ...rest, finalStatus: settlement })),
    },
  }),
  drift: (stored) => ({
    kind: "drift",
    ...readBranchFields(stored),
    entries: stored.entries,
    outputsRuns: stored.readings,
    values: stored.values,
    ...(stored.drift ?? { checks: {}, fault: null, asked: false, issue: { number: null, shown: null, trouble: null } }),
  }),
  "merge-queue": (stored) => ({ kind: "merge-queue", ...readBranchFields(stored) }),
  base: (stored) => ({ kind: "base", ...readBranchFields(stored), ...(stored.cleared && { cleared: stored.cleared }) }),
};

export function fromStored<Kind extends SubjectKind>(kind: Kind, stored: RedisRecord): RecordOf<Kind> {
  return READERS[kind](stored);
}
