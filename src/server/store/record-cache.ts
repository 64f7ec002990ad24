import { LRUCache } from "lru-cache";
import type { RepositoryRecord } from "../../domain/holds/repository-record.ts";
import type { SubjectKind } from "../../domain/subjects/subject.ts";
import type { RecordOf } from "../../domain/subjects/subject-record.ts";
import { LAYOUTS, REPOSITORY_LAYOUT, type Layout } from "./record-layouts.ts";
import {
  applyChanges,
  assemble,
  partKey,
  readPart,
  readParts,
  type PartName,
  type PartChanges,
  type Parts,
} from "./record-parts.ts";
import type { RecordRows, StampedRow } from "./record-rows.ts";

/** Of JSON. In memory the records take two or three times as much. */
const MAX_CACHED_BYTES = 8 * 1024 * 1024;
/** Past this many unknown stamps, all of a record's rows are read. */
const MAX_STAMPS_ASKED = 200;

/** A record as it was read, or the parts of it that were asked for. */
export interface Loaded<Value> {
  /** Undefined for a record that has never been written. */
  stamp: string | undefined;
  parts: Parts;
  value: Value;
}

interface Cached<Value> {
  stamp: string;
  parts: Parts;
  bytes: number;
  /** Assembled when it is first asked for. */
  value?: Value;
}

function cached(stamp: string, parts: Parts): Cached<never> {
  return { stamp, parts, bytes: [...parts.values()].reduce((sum, { bytes }) => sum + bytes, 0) };
}

/**
 * The records of one layout that this process has lately read or written. The database is still asked for the stamp at
 * every read. A stamp is random, so neither a rollback nor a restore lets one record pass for another.
 */
export class RecordCache<Value> {
  readonly layout: Layout<Value>;
  readonly #known = new LRUCache<string, Cached<Value>>({
    maxSize: MAX_CACHED_BYTES,
    sizeCalculation: ({ bytes }) => Math.max(1, bytes),
  });

  constructor(layout: Layout<Value>) {
    this.layout = layout;
  }

  /** Gives the same value for as long as the record is unchanged. */
  async read(rows: RecordRows): Promise<Loaded<Value>> {
    const stamp = await rows.stamp();
    const known = this.#known.get(rows.key);
    if (known !== undefined && known.stamp === stamp) return this.#loaded(known);
    const fresh = stamp && ((known && (await this.#refresh(rows, known.parts))) ?? (await this.#fetch(rows)));
    if (!fresh) return { stamp: undefined, parts: new Map(), value: this.layout.empty };
    this.#known.set(rows.key, fresh);
    return this.#loaded(fresh);
  }

  /** Every other field is as in an empty record. A part that this process knows is not parsed again. */
  async readSome(rows: RecordRows, names: readonly PartName[]): Promise<Loaded<Value>> {
    const [found, parts]: [StampedRow[], Parts] = [await rows.named(names), new Map()];
    const known = this.#known.get(rows.key)?.parts;
    for (const row of found) {
      const part = known?.get(partKey(row));
      parts.set(partKey(row), part?.stamp === row.stamp ? part : readPart(this.layout, row));
    }
    return { stamp: found[0]?.recordStamp, parts, value: assemble(this.layout, parts) };
  }

  /** Gives the record that `changes` have made of `earlier`, whose parts it takes over. */
  keepWhole(key: string, earlier: Loaded<Value>, changes: PartChanges, stamp: string): Value {
    applyChanges(earlier.parts, changes);
    const written = cached(stamp, earlier.parts);
    this.#known.set(key, written);
    return this.#loaded(written).value;
  }

  /** Follows a change to a few parts, at a cost that does not grow with the record. */
  keepSome(key: string, earlierStamp: string | undefined, changes: PartChanges, stamp: string): void {
    const known = this.#known.get(key);
    if (known === undefined || known.stamp !== earlierStamp) return;
    this.#known.set(key, { stamp, parts: known.parts, bytes: known.bytes + applyChanges(known.parts, changes) });
  }

  #loaded(known: Cached<Value>): Loaded<Value> {
    known.value ??= assemble(this.layout, known.parts);
    return { stamp: known.stamp, parts: known.parts, value: known.value };
  }

  async #fetch(rows: RecordRows): Promise<Cached<Value> | undefined> {
    const all = await rows.all();
    return all[0] && cached(all[0].recordStamp, readParts(this.layout, all));
  }

  /** Reads only what another server has changed. Undefined if that is much, or if it changed again meanwhile. */
  async #refresh(rows: RecordRows, known: Parts): Promise<Cached<Value> | undefined> {
    const listed = await rows.list();
    const unknown = new Set(listed.flatMap((row) => (known.get(partKey(row))?.stamp === row.stamp ? [] : row.stamp)));
    if (listed[0] === undefined || unknown.size > MAX_STAMPS_ASKED) return undefined;
    const fresh = readParts(this.layout, await rows.writtenAt([...unknown]));
    const parts: Parts = new Map();
    for (const row of listed) {
      const part = fresh.get(partKey(row)) ?? known.get(partKey(row));
      if (part?.stamp !== row.stamp) return undefined;
      parts.set(partKey(row), part);
    }
    return cached(listed[0].recordStamp, parts);
  }
}

export interface RecordCaches {
  subjects: { [Kind in SubjectKind]: RecordCache<RecordOf<Kind>> };
  repositories: RecordCache<RepositoryRecord>;
}

export function recordCaches(): RecordCaches {
  return {
    subjects: {
      pull: new RecordCache(LAYOUTS.pull),
      drift: new RecordCache(LAYOUTS.drift),
      "merge-queue": new RecordCache(LAYOUTS["merge-queue"]),
      base: new RecordCache(LAYOUTS.base),
    },
    repositories: new RecordCache(REPOSITORY_LAYOUT),
  };
}
