import { randomUUID } from "node:crypto";
import { isSame } from "../../domain/collections/json.ts";
import type { Loaded, RecordCache } from "./record-cache.ts";
import { applyChanges, assemble, changedParts, partChanges, partKey, type PartName } from "./record-parts.ts";
import type { RecordRows } from "./record-rows.ts";

export interface Written<Value> {
  /** What a read would now give. */
  value: Value;
  changedFields: Set<string>;
}

/** One record, read and written whole or in part. A write belongs in the transaction that read `earlier`. */
export class StoredRecord<Value extends object> {
  readonly #rows: RecordRows;
  readonly #cache: RecordCache<Value>;

  constructor(rows: RecordRows, cache: RecordCache<Value>) {
    this.#rows = rows;
    this.#cache = cache;
  }

  async exists(): Promise<boolean> {
    return (await this.#rows.stamp()) !== undefined;
  }

  read(): Promise<Loaded<Value>> {
    return this.#cache.read(this.#rows);
  }

  /** Every other field is as in an empty record. */
  readSome(names: readonly PartName[]): Promise<Loaded<Value>> {
    return this.#cache.readSome(this.#rows, names);
  }

  /** For one that does not exist. Unlike `write`, it stores even an empty record. */
  async create(value: Value): Promise<void> {
    await this.#write({ stamp: undefined, parts: new Map(), value }, value, false);
  }

  async write(earlier: Loaded<Value>, value: Value, ended: boolean): Promise<Written<Value>> {
    if (isSame(earlier.value, value)) return { value: earlier.value, changedFields: new Set() };
    return this.#write(earlier, value, ended);
  }

  /** For what `readSome` gave. It refuses to write a part that was not read, which might hide a stored one. */
  async writeSome(earlier: Loaded<Value>, value: Value): Promise<Value> {
    const [{ layout }, stamp] = [this.#cache, randomUUID()];
    const all = partChanges(layout, earlier.parts, value, stamp);
    const wasRead = (part: PartName): boolean => earlier.parts.has(partKey(part));
    const standIns = new Map(Object.entries(earlier.value));
    const stray = changedParts(all).find((part) => !wasRead(part) && !isSame(part.value, standIns.get(part.field)));
    if (stray !== undefined) throw new Error(`A change to one run of ${this.#rows.key} also changed ${stray.field}.`);
    const changes = { ...all, written: all.written.filter(({ part }) => wasRead(part)) };
    if (changedParts(changes).length === 0) return earlier.value;
    await this.#rows.save(stamp, changes);
    this.#cache.keepSome(this.#rows.key, earlier.stamp, changes, stamp);
    applyChanges(earlier.parts, changes);
    return assemble(layout, earlier.parts);
  }

  async #write(earlier: Loaded<Value>, value: Value, ended: boolean): Promise<Written<Value>> {
    const stamp = randomUUID();
    const changes = partChanges(this.#cache.layout, earlier.parts, value, stamp);
    const changedFields = new Set(changedParts(changes).map(({ field }) => field));
    if (changedFields.size === 0) return { value: earlier.value, changedFields };
    await this.#rows.save(stamp, changes, ended);
    return { value: this.#cache.keepWhole(this.#rows.key, earlier, changes, stamp), changedFields };
  }
}
