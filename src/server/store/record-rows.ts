import { groupBy } from "../../domain/collections/group-by.ts";
import { inBatches, type Database } from "../database/database.ts";
import type { PartChanges, PartName, PartRow } from "./record-parts.ts";

/** The record's stamp comes in the same statement as its parts, so they are of one moment. */
export type StampedRow = PartRow & { recordStamp: string };

/** The statements on one record's rows. */
export class RecordRows {
  readonly key: string;
  readonly #database: Database;
  readonly #repositoryId: number;

  constructor(database: Database, key: string, repositoryId: number) {
    this.key = key;
    this.#database = database;
    this.#repositoryId = repositoryId;
  }

  /** Undefined for a record that has never been written. */
  async stamp(): Promise<string | undefined> {
    const { sql } = this.#database;
    return (await sql.selectFrom("records").select("stamp").where("key", "=", this.key).executeTakeFirst())?.stamp;
  }

  list(): Promise<Omit<StampedRow, "position" | "json">[]> {
    return this.#listed().execute();
  }

  all(): Promise<StampedRow[]> {
    return this.#whole().execute();
  }

  /** Two lists, as both databases look those up in the primary key. */
  named(names: readonly PartName[]): Promise<StampedRow[]> {
    const [fields, items] = [names.map(({ field }) => field), names.map(({ name }) => name)];
    return this.#whole().where("field", "in", fields).where("name", "in", items).execute();
  }

  async writtenAt(stamps: readonly string[]): Promise<StampedRow[]> {
    return stamps.length === 0 ? [] : this.#whole().where("record_parts.stamp", "in", stamps).execute();
  }

  /** Without `ended`, the record stays as ended or as open as it was. */
  async save(stamp: string, { written, removed }: PartChanges, ended?: boolean): Promise<void> {
    const [{ sql }, now] = [this.#database, Date.now()];
    const header = { stamp, changed_at: now, ...(ended !== undefined && { ended_at: ended ? now : null }) };
    await sql
      .insertInto("records")
      .values({ key: this.key, repository_id: this.#repositoryId, ...header })
      .onConflict((conflict) => conflict.column("key").doUpdateSet(header))
      .execute();
    for (const [field, parts] of groupBy(removed, (part) => part.field)) {
      const ofField = sql.deleteFrom("record_parts").where("record", "=", this.key).where("field", "=", field);
      for (const names of inBatches(parts.map(({ name }) => name))) await ofField.where("name", "in", names).execute();
    }
    const record = this.key;
    const rows = written.map(({ part: { field, name, position }, json }) => ({
      record,
      field,
      name,
      position,
      stamp,
      json,
    }));
    for (const batch of inBatches(rows)) {
      await sql
        .insertInto("record_parts")
        .values(batch)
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

  #listed() {
    return this.#database.sql
      .selectFrom("record_parts")
      .innerJoin("records", "records.key", "record_parts.record")
      .select(["records.stamp as recordStamp", "field", "name", "record_parts.stamp as stamp"])
      .where("record", "=", this.key);
  }

  #whole() {
    return this.#listed().select(["position", "json"]);
  }
}
