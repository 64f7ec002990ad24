import { z } from "zod";
import { frozen } from "../../domain/collections/json.ts";
import { StoredCommand } from "../../domain/commands/command.ts";
import { Check, DriftRecord } from "../../domain/drift/record.ts";
import { emptyRepoRecord, RepositoryRecord, StateEntry } from "../../domain/holds/repository-record.ts";
import { OutputsRun, SealedValues } from "../../domain/layers/outputs.ts";
import { BaseRecord, MergeQueueRecord } from "../../domain/merges/records.ts";
import { Entry } from "../../domain/plans/entry.ts";
import { emptyRecord, PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import { Run } from "../../domain/runs/run.ts";
import { StateId } from "../../domain/stacks/stack.ts";
import type { SubjectKind } from "../../domain/subjects/subject.ts";
import type { RecordOf } from "../../domain/subjects/subject-record.ts";

/**
 * A record is stored as one row for each field. The fields that grow with the number of stacks have a row for each
 * item, so that a change to one stack writes only that stack's rows. The fields' names are a stored format.
 */

interface Collection {
  /** A list's items are named by their `id`. */
  kind: "list" | "map";
  name: z.ZodType<string>;
  item: z.ZodType;
}

/** What both databases can index, and give back unchanged. */
const ShortName = z.string().regex(/^[ -~]{1,200}$/);

export const COLLECTIONS = new Map<string, Collection>([
  ["runs", { kind: "list", name: ShortName, item: Run }],
  ["commands", { kind: "list", name: ShortName, item: StoredCommand }],
  ["entries", { kind: "map", name: StateId, item: Entry }],
  ["outputsRuns", { kind: "map", name: StateId, item: OutputsRun }],
  ["values", { kind: "map", name: ShortName, item: SealedValues.valueType }],
  ["checks", { kind: "map", name: StateId, item: Check }],
  ["states", { kind: "map", name: StateId, item: StateEntry }],
]);

export function checkItemName(field: string, name: string): void {
  if (COLLECTIONS.get(field)?.name.safeParse(name).success === false)
    throw new Error(`A record's ${field} cannot have the id ${JSON.stringify(name.slice(0, 40))}.`);
}

export interface Layout<Value> {
  fields: ReadonlyMap<string, z.ZodType>;
  /** What a record is until it is first written. */
  empty: Value;
}

function layoutOf<Value>({ shape }: { shape: Record<string, z.ZodType> }, empty: Value): Layout<Value> {
  return { fields: new Map(Object.entries(shape)), empty: frozen(empty) };
}

const BRANCH = { discovery: null, outdatedSince: null, runs: [], head: null, ended: false };

export const LAYOUTS: { [Kind in SubjectKind]: Layout<RecordOf<Kind>> } = {
  pull: layoutOf(PullRequestRecord, emptyRecord()),
  drift: layoutOf(DriftRecord, {
    kind: "drift",
    ...BRANCH,
    entries: {},
    outputsRuns: {},
    values: {},
    checks: {},
    fault: null,
    asked: false,
    issue: { number: null, shown: null, trouble: null },
  }),
  "merge-queue": layoutOf(MergeQueueRecord, { kind: "merge-queue", ...BRANCH }),
  base: layoutOf(BaseRecord, { kind: "base", ...BRANCH }),
};

export const REPOSITORY_LAYOUT: Layout<RepositoryRecord> = layoutOf(RepositoryRecord, emptyRepoRecord(0));
