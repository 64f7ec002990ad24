import { isSame } from "../../domain/collections/json.ts";
import { Entry } from "../../domain/plans/entry.ts";
import { Run } from "../../domain/runs/run.ts";
import { StoredRecord } from "./record-format.ts";
import { asStored } from "./stored.ts";

/** A record is stored whole, and handled here in parts, so that one stack's claim or result costs little for each other. */

const Remainder = StoredRecord.omit({ discovery: true, entries: true, runs: true });

/** The parts are frozen, and so their JSON stays good. Each has its key, if any, and a comma in front. */
const encoded = new WeakMap<object, Buffer>();

function member(part: object, key?: string): Buffer {
  let json = encoded.get(part);
  if (json === undefined) {
    json = Buffer.from(`,${key === undefined ? "" : `${JSON.stringify(key)}:`}${JSON.stringify(part)}`);
    encoded.set(part, json);
  }
  return json;
}

function listed(members: Buffer[]): Buffer[] {
  return members.map((json, index) => (index === 0 ? json.subarray(1) : json));
}

/** Of what `recordAsStored` gave, in which no part stands under two keys. */
export function recordJson({ discovery, entries, runs, ...remainder }: StoredRecord): Buffer {
  return Buffer.concat([
    Buffer.from(JSON.stringify(remainder).slice(0, -1)),
    discovery === null ? Buffer.from(',"discovery":null') : member(discovery, "discovery"),
    Buffer.from(',"runs":['),
    ...listed(runs.map((run) => member(run))),
    Buffer.from('],"entries":{'),
    ...listed(Object.entries(entries).map(([state, entry]) => member(entry, state))),
    Buffer.from("}}"),
  ]);
}

export function recordAsStored(earlier: StoredRecord, record: StoredRecord): StoredRecord {
  const { discovery, entries, runs, ...remainder } = record;
  const { discovery: found, entries: known, runs: going, ...rest } = earlier;
  const runsById = new Map(going.map((run) => [run.id, run]));
  const stored = {
    ...asStored(Remainder, rest, remainder),
    discovery: asStored(StoredRecord.shape.discovery, found, discovery),
    entries: Object.fromEntries(
      Object.entries(entries).map(([state, entry]) => [state, asStored(Entry, known[state], entry)]),
    ),
    runs: runs.map((run) => asStored(Run, runsById.get(run.id), run)),
  };
  return isSame(earlier, stored) ? earlier : stored;
}
