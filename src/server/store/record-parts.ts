import type { z } from "zod";
import { frozen, isSame } from "../../domain/collections/json.ts";
import { StoredCommand } from "../../domain/commands/command.ts";
import { Check, DriftRecord } from "../../domain/drift/record.ts";
import { emptyRepoRecord, RepositoryRecord, StateEntry } from "../../domain/holds/repository-record.ts";
import { OutputsRun, SealedValues } from "../../domain/layers/outputs.ts";
import { BaseRecord, MergeQueueRecord } from "../../domain/merges/records.ts";
import { Entry } from "../../domain/plans/entry.ts";
import { emptyRecord, PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import { Run } from "../../domain/runs/run.ts";
import type { SubjectKind } from "../../domain/subjects/subject.ts";
import type { RecordOf } from "../../domain/subjects/subject-record.ts";
import { parseStored } from "./stored.ts";

/**
 * A record is stored as one row for each field. The fields that grow with the number of stacks have a row for each
 * item, so that a change to one stack writes only that stack's rows. The fields' names are a stored format.
 */

/** Their items are named by `id`. */
const LISTS = new Map<string, z.ZodType>([
  ["runs", Run],
  ["commands", StoredCommand],
]);
const MAPS = new Map<string, z.ZodType>([
  ["entries", Entry],
  ["outputsRuns", OutputsRun],
  ["values", SealedValues.valueType],
  ["checks", Check],
  ["states", StateEntry],
]);

export interface Layout<Value> {
  fields: Readonly<Record<string, z.ZodType>>;
  /** What a record is until it is first written. */
  empty: Value;
}

const BRANCH = { discovery: null, outdatedSince: null, runs: [], head: null, ended: false };

export const LAYOUTS: { [Kind in SubjectKind]: Layout<RecordOf<Kind>> } = {
  pull: { fields: PullRequestRecord.shape, empty: frozen(emptyRecord()) },
  drift: {
    fields: DriftRecord.shape,
    empty: frozen({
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
  },
  "merge-queue": { fields: MergeQueueRecord.shape, empty: frozen({ kind: "merge-queue", ...BRANCH }) },
  base: { fields: BaseRecord.shape, empty: frozen({ kind: "base", ...BRANCH }) },
};

export const REPOSITORY_LAYOUT: Layout<RepositoryRecord> = {
  fields: RepositoryRecord.shape,
  empty: frozen(emptyRepoRecord(0)),
};

export interface PartName {
  field: string;
  /** Empty for a field that is stored whole. */
  name: string;
}

export interface PartRow extends PartName {
  /** Orders the items of one field. */
  position: number;
  stamp: string;
  json: string;
}

export interface Part extends Omit<PartRow, "json"> {
  /** Frozen, since every reader gets the same object. */
  value: unknown;
  bytes: number;
}

/** By `partKey`. */
export type Parts = Map<string, Part>;

export function partKey({ field, name }: PartName): string {
  return `${field} ${name}`;
}

export function readPart({ fields }: Layout<unknown>, { field, name, position, stamp, json }: PartRow): Part {
  const schema = LISTS.get(field) ?? MAPS.get(field) ?? fields[field];
  if (schema === undefined) throw new Error(`A record has a field ${field}. If a newer release wrote it, upgrade.`);
  const value = frozen(parseStored(schema, json, `A record's ${field}`));
  return { field, name, position, stamp, value, bytes: json.length };
}

export function assemble<Value>({ empty }: Layout<Value>, parts: Iterable<Part>): Value {
  const fields: Record<string, unknown> = {};
  const collections = new Map<string, Part[]>();
  for (const part of parts) {
    if (!LISTS.has(part.field) && !MAPS.has(part.field)) fields[part.field] = part.value;
    else if (collections.get(part.field)?.push(part) === undefined) collections.set(part.field, [part]);
  }
  for (const [field, items] of collections) {
    items.sort((a, b) => a.position - b.position);
    fields[field] = LISTS.has(field)
      ? items.map(({ value }) => value)
      : Object.fromEntries(items.map(({ name, value }) => [name, value]));
  }
  return frozen({ ...empty, ...fields });
}

function itemsOf(field: string, value: unknown): [name: string, value: unknown][] {
  if (value === undefined) return [];
  if (LISTS.has(field) && Array.isArray(value)) return value.map((item: { id: string }) => [item.id, item]);
  return MAPS.has(field) ? Object.entries(value ?? {}) : [["", value]];
}

export interface PartChanges {
  written: { part: Part; json: string }[];
  removed: Part[];
}

/** What turns `earlier` into `record`. Each written part has just the value that reading its row would give. */
export function partChanges(layout: Layout<unknown>, earlier: Parts, record: object, stamp: string): PartChanges {
  const written: PartChanges["written"] = [];
  const kept = new Set<string>();
  for (const [field, whole] of Object.entries(record)) {
    let last = 0;
    for (const [name, value] of itemsOf(field, whole)) {
      const key = partKey({ field, name });
      if (kept.has(key)) throw new Error(`A record has two ${field} with the id ${name}.`);
      kept.add(key);
      const known = earlier.get(key);
      const inPlace = known !== undefined && known.position > last;
      last = inPlace ? known.position : last + 1;
      if (inPlace && isSame(known.value, value)) continue;
      const json = JSON.stringify(value);
      const part = readPart(layout, { field, name, position: last, stamp, json });
      if (!inPlace || !isSame(known.value, part.value)) written.push({ part, json });
    }
  }
  return { written, removed: [...earlier].flatMap(([key, part]) => (kept.has(key) ? [] : part)) };
}
