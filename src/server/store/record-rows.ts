import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { groupBy } from "../../domain/collections/group-by.ts";
import { isSame } from "../../domain/collections/json.ts";
import { inBatches, type Database } from "../database/database.ts";
import {
  assemble,
  partChanges,
  partKey,
  readPart,
  type Layout,
  type PartChanges,
  type PartName,
  type Parts,
} from "./record-parts.ts";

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

/**
 * The records of one layout that this process has lately read or written. The database is still asked for the stamp at
 * every read. A stamp is random, so neither a rollback nor a restore lets one record pass for another.
 */
export class RecordCache<Value> extends LRUCache<string, Cached<Value>> {
  readonly layout: Layout<Value>;

  constructor(layout: Layout<Value>) {
    super({ maxSize: MAX_CACHED_BYTES, sizeCalculation: ({ bytes }) => Math.max(1, bytes) });
    this.layout = layout;
  }
}

function bytesOf(parts: Parts): number {
  return [...parts.values()].reduce((sum, { bytes }) => sum + bytes, 0);
}

/** Changes `parts` in place, and returns by how many bytes they grew. */
function applyChanges(parts: Parts, { written, removed }: PartChanges): number {
  let grown = 0;
  for (const part of [...removed, ...written.map((each) => each.part)]) grown -= parts.get(partKey(part))?.bytes ?? 0;
  for (const part of removed) parts.delete(partKey(part));
  for (const { part } of written) {
    parts.set(partKey(part), part);
    grown += part.bytes;
  }
  return grown;
}

/** One record's rows. */
export class RecordRows<Value extends object> {
  readonly #database: Database;
  readonly #cache: RecordCache<Value>;
  readonly #key: string;
  readonly #repositoryId: number;

  constructor(database: Database, cache: RecordCache<Value>, key: string, repositoryId: number) {
    this.#database = database;
    this.#cache = cache;
    this.#key = key;
    this.#repositoryId = repositoryId;
  }

  async stamp(): Promise<string | undefined> {
    const { sql } = this.#database;
    return (await sql.selectFrom("records").select("stamp").where("key", "=", this.#key).executeTakeFirst())?.stamp;
  }

  /** Gives the same value for as long as the record is unchanged. */
  async read(): Promise<Loaded<Value>> {
    const { layout } = this.#cache;
    const stamp = await this.stamp();
    const known = this.#cache.get(this.#key);
    const current =
      stamp === undefined
        ? undefined
        : known?.stamp === stamp
          ? known
          : ((known && (await this.#refresh(known.parts))) ?? (await this.#fetch()));
    if (current === undefined) return { stamp: undefined, parts: new Map(), value: layout.empty };
    if (current !== known) this.#cache.set(this.#key, current);
    current.value ??= assemble(layout, current.parts.values());
    return { stamp: current.stamp, parts: current.parts, value: current.value };
  }

  /** Every other field is as in an empty record. `write` leaves those, and the other items, as they are stored. */
  async readSome(names: readonly PartName[]): Promise<Loaded<Value>> {
    const { layout } = this.#cache;
    const [fields, items] = [names.map(({ field }) => field), names.map(({ name }) => name)];
    const rows = await this.#rows()
      .select(["position", "json"])
      .where("field", "in", fields)
      .where("name", "in", items)
      .execute();
    const parts = new Map(rows.map((row) => [partKey(row), readPart(layout, row)]));
    return { stamp: rows[0]?.whole, parts, value: assemble(layout, parts.values()) };
  }

  /** Inside the transaction that read `earlier`. Gives what is now stored, and the fields that have changed. */
  async write(earlier: Loaded<Value>, value: Value, ended: boolean): Promise<{ value: Value; changed: Set<string> }> {
    const unchanged = { value: earlier.value, changed: new Set<string>() };
    if (isSame(earlier.value, value)) return unchanged;
    const [stamp, now] = [randomUUID(), Date.now()];
    const changes = partChanges(this.#cache.layout, earlier.parts, value, stamp);
    const changed = new Set([...changes.written.map(({ part }) => part), ...changes.removed].map(({ field }) => field));
    if (changed.size === 0) return unchanged;
    const header = { stamp, changed_at: now, ended_at: ended ? now : null };
    await this.#database.sql
      .insertInto("records")
      .values({ key: this.#key, repository_id: this.#repositoryId, ...header })
      .onConflict((conflict) => conflict.column("key").doUpdateSet(header))
      .execute();
    await this.#save(changes);
    return { value: this.#remember(earlier, changes, stamp), changed };
  }

  /** As `write`, for what `readSome` gave. Only parts that were read can be changed or removed. */
  async writeSome(earlier: Loaded<Value>, value: Value): Promise<Value> {
    const stamp = randomUUID();
    const { written, removed } = partChanges(this.#cache.layout, earlier.parts, value, stamp);
    const changes = { written: written.filter(({ part }) => earlier.parts.has(partKey(part))), removed };
    if (changes.written.length + removed.length === 0) return earlier.value;
    const header = { stamp, changed_at: Date.now() };
    await this.#database.sql.updateTable("records").set(header).where("key", "=", this.#key).execute();
    await this.#save(changes);
    const known = this.#cache.get(this.#key);
    if (known !== undefined && known.stamp === earlier.stamp) {
      const bytes = known.bytes + applyChanges(known.parts, changes);
      this.#cache.set(this.#key, { stamp, parts: known.parts, bytes });
    }
    applyChanges(earlier.parts, changes);
    return assemble(this.#cache.layout, earlier.parts.values());
  }

  #remember({ parts }: Loaded<Value>, changes: PartChanges, stamp: string): Value {
    applyChanges(parts, changes);
    const value = assemble(this.#cache.layout, parts.values());
    this.#cache.set(this.#key, { stamp, parts, bytes: bytesOf(parts), value });
    return value;
  }

  async #save({ written, removed }: PartChanges): Promise<void> {
    const { sql } = this.#database;
    for (const [field, parts] of groupBy(removed, (part) => part.field)) {
      for (const names of inBatches(parts.map(({ name }) => name))) {
        const ofField = sql.deleteFrom("record_parts").where("record", "=", this.#key).where("field", "=", field);
        await ofField.where("name", "in", names).execute();
      }
    }
    for (const batch of inBatches(written)) {
      const rows = batch.map(({ part: { field, name, position, stamp }, json }) => ({
        record: this.#key,
        field,
        name,
        position,
        stamp,
        json,
      }));
      await sql
        .insertInto("record_parts")
        .values(rows)
        .onConflict((conflict) =>
          conflict.columns(["record", "field", "name"]).doUpdateSet((row) => ({
            position: row.ref("excluded.position"),
            stamp: row.ref("excluded.stamp"),
            json: row.ref("excluded.json"),
          })),
        )
        .execute();
    }
  }

  /** The record's stamp comes in the same statement as its parts, so they are of one moment. */
  #rows() {
    return this.#database.sql
      .selectFrom("record_parts")
      .innerJoin("records", "records.key", "record_parts.record")
      .select(["records.stamp as whole", "field", "name", "record_parts.stamp as stamp"])
      .where("record", "=", this.#key);
  }

  async #fetch(): Promise<Cached<Value> | undefined> {
    const rows = await this.#rows().select(["position", "json"]).execute();
    const parts = new Map(rows.map((row) => [partKey(row), readPart(this.#cache.layout, row)]));
    return rows[0] && { stamp: rows[0].whole, parts, bytes: bytesOf(parts) };
  }

  /** Reads only what another server has changed. Undefined if that is much, or if it changed again meanwhile. */
  async #refresh(known: Parts): Promise<Cached<Value> | undefined> {
    const listed = await this.#rows().execute();
    const unknown = [
      ...new Set(listed.flatMap((row) => (known.get(partKey(row))?.stamp === row.stamp ? [] : row.stamp))),
    ];
    if (listed[0] === undefined || unknown.length > MAX_STAMPS_ASKED) return undefined;
    const rows =
      unknown.length === 0
        ? []
        : await this.#rows().select(["position", "json"]).where("record_parts.stamp", "in", unknown).execute();
    const fresh = new Map(rows.map((row) => [partKey(row), readPart(this.#cache.layout, row)]));
    const parts: Parts = new Map();
    for (const row of listed) {
      const part = fresh.get(partKey(row)) ?? known.get(partKey(row));
      if (part?.stamp !== row.stamp) return undefined;
      parts.set(partKey(row), part);
    }
    return { stamp: listed[0].whole, parts, bytes: bytesOf(parts) };
  }
}
