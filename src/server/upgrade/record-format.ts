import { z } from "zod";
import { DriftFields, isUnused } from "../../domain/drift/record.ts";
import { BaseRecord } from "../../domain/merges/records.ts";
import {
  emptyRecord,
  EndedStack,
  Ending,
  FinalStatus,
  FreezeOverride,
  PullRequestRecord,
} from "../../domain/pulls/pull-request-record.ts";
import type { BranchFields, RunFields } from "../../domain/subjects/shared-fields.ts";
import type { SubjectKind } from "../../domain/subjects/subject.ts";
import { ONLY_REVISION, type RecordOf, type SubjectRecord } from "../../domain/subjects/subject-record.ts";

/**
 * Format 1 stores every kind of record in the shape of a pull request's, and has older names for three fields. This
 * file converts between that and the domain's records. It copies only the top level, so the large parts (the
 * discovery, each run and each entry) stay the same objects, which the store need not check or encode again.
 */

export const StoredRecord = z.object({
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
export type StoredRecord = z.infer<typeof StoredRecord>;

function readBranchFields({
  discovery,
  outdatedSince,
  runs,
  revision,
  ending,
}: StoredRecord): RunFields & BranchFields {
  const head = revision && { commit: revision.head, branch: revision.baseRef };
  return { discovery, outdatedSince, runs, head, ended: ending !== null };
}

const READERS: { [Kind in SubjectKind]: (stored: StoredRecord) => RecordOf<Kind> } = {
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

export function fromStored<Kind extends SubjectKind>(kind: Kind, stored: StoredRecord): RecordOf<Kind> {
  return READERS[kind](stored);
}

/** What a subject has until its record is first written. */
export function emptyStored(): StoredRecord {
  return toStored(emptyRecord());
}

function writeBranchFields({ head, ended }: BranchFields): StoredRecord {
  return {
    ...emptyStored(),
    revision: head && { serial: ONLY_REVISION, head: head.commit, baseRef: head.branch },
    ending: ended ? { kind: "closed", stacks: [], warnings: [], reported: true } : null,
  };
}

export function toStored(record: SubjectRecord): StoredRecord {
  switch (record.kind) {
    case "pull": {
      const { kind: _kind, outputsRuns, freezeOverrides, ending, ...same } = record;
      return {
        ...same,
        v: 1,
        readings: outputsRuns,
        freezeOverrides: freezeOverrides.map(({ period, ...rest }) => ({ ...rest, spell: period })),
        ending: ending && {
          ...ending,
          stacks: ending.stacks.map(({ finalStatus, ...rest }) => ({ ...rest, settlement: finalStatus })),
        },
      };
    }
    case "drift": {
      const {
        kind: _kind,
        head,
        ended,
        discovery,
        outdatedSince,
        runs,
        entries,
        outputsRuns,
        values,
        ...drift
      } = record;
      const shared = { discovery, outdatedSince, runs, entries, readings: outputsRuns, values };
      return { ...writeBranchFields({ head, ended }), ...shared, ...(!isUnused(record) && { drift }) };
    }
    case "merge-queue":
    case "base": {
      const { kind: _kind, head, ended, ...same } = record;
      return { ...writeBranchFields({ head, ended }), ...same };
    }
  }
}
