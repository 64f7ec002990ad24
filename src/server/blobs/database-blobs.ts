import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { sql } from "kysely";
import type { Part } from "../../protocol/artifacts/blob-requests.ts";
import type { BlobName, Blobs, Found, PutOptions } from "../../protocol/artifacts/blobs.ts";
import { type Content, inPieces } from "../../protocol/artifacts/pieces.ts";
import { type Database, inBatches } from "../database/database.ts";
import type { Tables } from "../database/tables.ts";
import { asBuffer, CHUNK_BYTES, Uploads } from "./uploads.ts";

/** A row can hold a whole chunk. */
const ROWS_PER_DELETE = 100;

type Place = Pick<Tables["blobs"], "bytes" | "stored_in" | "upload" | "data">;
const NOWHERE: Place = { bytes: 0, stored_in: null, upload: null, data: null };

const LATER_EXPIRY = sql<number | null>`case when blobs.expires_at is null or blobs.expires_at > excluded.expires_at
  then blobs.expires_at else excluded.expires_at end`;

/**
 * Sealed bytes by name. A small blob is one row, and costs one statement. A large one is written a chunk at a time,
 * and appears when its row is written, last.
 */
export class DatabaseBlobs implements Blobs {
  readonly #database: Database;
  readonly #uploads: Uploads;

  constructor(database: Database) {
    this.#database = database;
    this.#uploads = new Uploads(database);
  }

  /** Replacing a blob never brings its expiry forward. */
  put(name: BlobName, content: Content, options: PutOptions): Promise<void> {
    return this.putPart(name, { upload: randomUUID(), position: 0, last: true }, content, options);
  }

  /** For a blob that comes in several requests, each to any server. After a failure, its upload cannot go on. */
  async putPart(name: BlobName, part: Part, content: Content, options: PutOptions): Promise<void> {
    const upload = `${name.kind}/${name.id}/${part.upload}`;
    for await (const piece of inPieces(content, CHUNK_BYTES)) {
      const [position, last, data] = [part.position + piece.position, part.last && piece.last, piece.data];
      const bytes = position + data.length;
      if (last && position === 0) return this.#write(name, { ...NOWHERE, bytes, data }, options);
      try {
        await this.#uploads.add(upload, position, data);
        if (last) await this.#publish(name, upload, bytes, options);
      } catch (error) {
        // If these chunks filled the disk, nothing else could be stored until they were pruned.
        await this.#uploads.abandon(upload).catch(() => {});
        throw error;
      }
    }
  }

  /** For something that comes in several requests and is not stored as it is. The last one gets all of it. */
  async gather(name: string, { upload: id, position, last }: Part, content: Buffer): Promise<Buffer | undefined> {
    if (last && position === 0) return content;
    const upload = `${name}/${id}`;
    let isOver = true;
    try {
      if (last) return Buffer.concat([await buffer(this.#uploads.read(upload, position)), content]);
      for await (const piece of inPieces(content, CHUNK_BYTES))
        await this.#uploads.add(upload, position + piece.position, piece.data);
      isOver = false;
      return undefined;
    } finally {
      if (isOver) await this.#uploads.abandon(upload).catch(() => {});
    }
  }

  note(name: BlobName, location: string, options: PutOptions): Promise<void> {
    return this.#write(name, { ...NOWHERE, stored_in: location }, options);
  }

  async get({ kind, id }: BlobName): Promise<Found | undefined> {
    const row = await this.#database.sql
      .selectFrom("blobs")
      .selectAll()
      .where("kind", "=", kind)
      .where("id", "=", id)
      .executeTakeFirst();
    if (row === undefined || (row.expires_at !== null && row.expires_at <= Date.now())) return undefined;
    const { bytes, stored_in: location, upload, data } = row;
    if (location !== null) return { kind: "noted", location };
    const content = upload === null ? Readable.from(data ? [asBuffer(data)] : []) : this.#uploads.read(upload, bytes);
    return { kind: "stored", bytes, content };
  }

  async keep({ kind, id }: BlobName, ttlMs: number): Promise<boolean> {
    const now = Date.now();
    const until = now + Math.ceil(ttlMs);
    const { numUpdatedRows } = await this.#database.sql
      .updateTable("blobs")
      .set({ expires_at: sql`case when expires_at < ${until} then ${until} else expires_at end` })
      .where("kind", "=", kind)
      .where("id", "=", id)
      .where("stored_in", "is", null)
      .where(sql<boolean>`(expires_at is null or expires_at > ${now})`)
      .executeTakeFirstOrThrow();
    return numUpdatedRows > 0;
  }

  /** The chunks of a large one go with the next pruning. */
  async remove(names: readonly BlobName[]): Promise<void> {
    for (const kind of new Set(names.map((name) => name.kind))) {
      for (const ids of inBatches(names.flatMap((name) => (name.kind === kind ? name.id : [])))) {
        await this.#database.sql.deleteFrom("blobs").where("kind", "=", kind).where("id", "in", ids).execute();
      }
    }
  }

  /** Deletes all that expired by `now`, in short statements. Any number of servers may do it at once. */
  async prune(now: number): Promise<void> {
    const due = sql<boolean>`(kind, id) in
      (select kind, id from blobs where expires_at <= ${now} order by expires_at limit ${ROWS_PER_DELETE})`;
    // PostgreSQL checks the outer condition again on a row that was renewed while the statement waited for it.
    const batch = this.#database.sql.deleteFrom("blobs").where(due).where("expires_at", "<=", now);
    while ((await batch.executeTakeFirstOrThrow()).numDeletedRows > 0);
    await this.#uploads.prune(now);
  }

  #publish(name: BlobName, upload: string, bytes: number, options: PutOptions): Promise<void> {
    return this.#database.transaction(async (inside) => {
      const blobs = new DatabaseBlobs(inside);
      await blobs.#uploads.finish(upload, bytes);
      await blobs.#write(name, { ...NOWHERE, bytes, upload }, options);
    });
  }

  async #write({ kind, id }: BlobName, place: Place, { ttlMs, unlessPresent }: PutOptions): Promise<void> {
    const now = Date.now();
    await this.#database.sql
      .insertInto("blobs")
      .values({ kind, id, expires_at: ttlMs === null ? null : now + Math.ceil(ttlMs), ...place })
      .onConflict((conflict) => {
        const replace = conflict.columns(["kind", "id"]).doUpdateSet((row) => ({
          expires_at: LATER_EXPIRY,
          bytes: row.ref("excluded.bytes"),
          stored_in: row.ref("excluded.stored_in"),
          upload: row.ref("excluded.upload"),
          data: row.ref("excluded.data"),
        }));
        return unlessPresent ? replace.where("blobs.expires_at", "<=", now) : replace;
      })
      .execute();
  }
}
