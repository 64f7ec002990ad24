import { Docket, Entry } from "../core/docket.ts";
import { isSame } from "../core/json.ts";
import { Run } from "../core/run.ts";
import { asStored } from "./stored.ts";

/** A docket is stored whole, and handled here in parts, so that one stack's claim or result costs little for each other. */

const Remainder = Docket.omit({ discovery: true, entries: true, runs: true });

const [COMMA, RUNS, ENTRIES, END] = [
  Buffer.from(","),
  Buffer.from(',"runs":['),
  Buffer.from('],"entries":{'),
  Buffer.from("}}"),
];

/** The parts are frozen, and so their JSON stays good. */
const encoded = new WeakMap<object, Buffer>();

function jsonOf(part: object): Buffer {
  const json = encoded.get(part) ?? Buffer.from(JSON.stringify(part));
  encoded.set(part, json);
  return json;
}

function separated(items: Buffer[][]): Buffer[] {
  return items.flatMap((item) => [COMMA, ...item]).slice(1);
}

export function docketJson({ discovery, entries, runs, ...remainder }: Docket): Buffer {
  return Buffer.concat([
    Buffer.from(`${JSON.stringify(remainder).slice(0, -1)},"discovery":`),
    discovery === null ? Buffer.from("null") : jsonOf(discovery),
    RUNS,
    ...separated(runs.map((run) => [jsonOf(run)])),
    ENTRIES,
    ...separated(
      Object.entries(entries).map(([state, entry]) => [Buffer.from(`${JSON.stringify(state)}:`), jsonOf(entry)]),
    ),
    END,
  ]);
}

export function docketAsStored(earlier: Docket, docket: Docket): Docket {
  const { discovery, entries, runs, ...remainder } = docket;
  const { discovery: found, entries: known, runs: going, ...rest } = earlier;
  const runsById = new Map(going.map((run) => [run.id, run]));
  const stored = {
    ...asStored(Remainder, rest, remainder),
    discovery: asStored(Docket.shape.discovery, found, discovery),
    entries: Object.fromEntries(
      Object.entries(entries).map(([state, entry]) => [state, asStored(Entry, known[state], entry)]),
    ),
    runs: runs.map((run) => asStored(Run, runsById.get(run.id), run)),
  };
  return isSame(earlier, stored) ? earlier : stored;
}
