import { sql } from "kysely";
import type { Database } from "../database/database.ts";

/** One statement writes or reads this much, so other work waits no longer for the embedded database. */
export const CHUNK_BYTES = 256 * 1024;
/** An upload that has had no chunk for this long was killed. */
export const UPLOAD_IDLE_MS = 15 * 60_000;
const CHUNKS_PER_DELETE = 32;
const UPLOADS_PER_READ = 200;

export function asBuffer({ buffer, byteOffset, byteLength }: Uint8Array): Buffer {
  return Buffer.from(buffer, byteOffset, byteLength);
}

/** The chunks of large blobs. Each attempt to store one has an upload of its own, so two never mix. */
export class Uploads {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** The first chunk opens the upload. No chunk is ever replaced. */
  add(upload: string, position: number, data: Buffer): Promise<void> {
    const open_until = Date.now() + UPLOAD_IDLE_MS;
    return this.#database.transaction(async (inside) => {
      const open = await (position === 0
        ? inside.sql.insertInto("blob_uploads").values({ upload, open_until }).returning("upload").execute()
        : inside.sql
            .updateTable("blob_uploads")
            .set({ open_until })
            .where("upload", "=", upload)
            .where("open_until", "is not", null)
            .returning("upload")
            .execute());
      if (open.length === 0) throw new Error("The upload is not open any more. It has to start again.");
      await inside.sql.insertInto("blob_chunks").values({ upload, position, data }).execute();
    });
  }

  /** Call it in the transaction that makes a blob name the upload. Throws unless it has all of its bytes. */
  async finish(upload: string, bytes: number): Promise<void> {
    const wasOpen = await this.#close(upload);
    const { stored } = await this.#database.sql
      .selectFrom("blob_chunks")
      .select(sql<number | null>`sum(length(data))`.as("stored"))
      .where("upload", "=", upload)
      .executeTakeFirstOrThrow();
    if (!wasOpen || stored !== bytes) throw new Error("The upload is incomplete. It has to start again.");
  }

  /** Deletes an upload, unless it was finished after all. */
  async abandon(upload: string): Promise<void> {
    if (await this.#close(upload)) await this.#delete(upload);
  }

  /** Holds no connection between chunks. Throws, and never just ends, if they are pruned meanwhile. */
  async *read(upload: string, bytes: number): AsyncIterable<Buffer> {
    for (let position = 0; position < bytes;) {
      const chunk = await this.#database.sql
        .selectFrom("blob_chunks")
        .select("data")
        .where("upload", "=", upload)
        .where("position", "=", position)
        .executeTakeFirst();
      if (!chunk?.data.length) throw new Error("A stored file was replaced or removed while it was being read.");
      position += chunk.data.length;
      yield asBuffer(chunk.data);
    }
  }

  /** Deletes the uploads that were killed, and those of blobs that were replaced or removed. */
  async prune(now: number): Promise<void> {
    const { sql: query } = this.#database;
    // Closing comes first: after it, no blob can come to name the upload.
    await query.updateTable("blob_uploads").set({ open_until: null }).where("open_until", "<=", now).execute();
    const named = query
      .selectFrom("blobs")
      .select("upload")
      .where(sql<boolean>`blobs.upload = blob_uploads.upload`);
    const garbage = query
      .selectFrom("blob_uploads")
      .select("upload")
      .where("open_until", "is", null)
      .where((row) => row.not(row.exists(named)))
      .limit(UPLOADS_PER_READ);
    for (let found = await garbage.execute(); found.length > 0; found = await garbage.execute()) {
      for (const { upload } of found) await this.#delete(upload);
    }
  }

  /** False if it was not open. */
  async #close(upload: string): Promise<boolean> {
    const { numUpdatedRows } = await this.#database.sql
      .updateTable("blob_uploads")
      .set({ open_until: null })
      .where("upload", "=", upload)
      .where("open_until", "is not", null)
      .executeTakeFirstOrThrow();
    return numUpdatedRows > 0;
  }

  async #delete(upload: string): Promise<void> {
    const { sql: query } = this.#database;
    const some = query.selectFrom("blob_chunks").select("position").where("upload", "=", upload);
    const batch = query
      .deleteFrom("blob_chunks")
      .where("upload", "=", upload)
      .where("position", "in", some.limit(CHUNKS_PER_DELETE));
    while ((await batch.executeTakeFirstOrThrow()).numDeletedRows >= CHUNKS_PER_DELETE);
    await query.deleteFrom("blob_uploads").where("upload", "=", upload).execute();
  }
}
