import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { sql } from "kysely";
import { afterAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { DatabaseBlobs } from "../../../src/server/blobs/database-blobs.ts";
import { CHUNK_BYTES, UPLOAD_IDLE_MS } from "../../../src/server/blobs/uploads.ts";
import { ENGINES, testDatabase } from "../../support/databases.mjs";

const HOUR = 3_600_000;
const name = { kind: "bundle", id: "a" } as const;
const kept = { ttlMs: HOUR };
const large = (): Buffer => randomBytes(3 * CHUNK_BYTES + 5);

/** Does `meanwhile` once two chunks of `bytes` are stored. */
async function* interrupted(bytes: Buffer, meanwhile: () => Promise<unknown>): AsyncIterable<Buffer> {
  yield bytes.subarray(0, 2 * CHUNK_BYTES + 1);
  await meanwhile();
  yield bytes.subarray(2 * CHUNK_BYTES + 1);
}

describe.each(ENGINES)("on %s", async (engine) => {
  const { database, remove } = await testDatabase(engine);
  const blobs = new DatabaseBlobs(database);
  afterAll(remove);
  beforeEach(async () => {
    for (const table of ["blobs", "blob_uploads"]) await database.sql.deleteFrom(table).execute();
  });

  async function read(which: any = name): Promise<string | undefined> {
    const found = await blobs.get(which);
    return found?.kind === "stored" ? (await buffer(found.content)).toString("base64") : found?.location;
  }
  const rows = async (table: string) => (await database.sql.selectFrom(table).select("upload").execute()).length;

  test.each([0, 1, CHUNK_BYTES, CHUNK_BYTES + 1, 2 * CHUNK_BYTES])("%i bytes come back as they were", async (size) => {
    const bytes = randomBytes(size);
    await blobs.put(name, bytes, kept);
    expect(await read()).toBe(bytes.toString("base64"));
    expect(await blobs.get(name)).toMatchObject({ bytes: size });
    expect(await rows("blob_chunks")).toBe(size > CHUNK_BYTES ? 2 : 0);
    expect(await read({ kind: "log", id: name.id })).toBeUndefined();
  });

  test("a blob appears only whole, and of two that overlap the later to finish wins", async () => {
    const [slow, quick] = [large(), large()];
    const meanwhile = async () => {
      expect(await read()).toBeUndefined();
      await blobs.put(name, quick, kept);
      await blobs.prune(Date.now());
      expect(await read()).toBe(quick.toString("base64"));
    };
    await blobs.put(name, interrupted(slow, meanwhile), kept);
    await blobs.prune(Date.now());
    expect(await read()).toBe(slow.toString("base64"));
    expect([await rows("blob_uploads"), await rows("blob_chunks")]).toEqual([1, 4]);
  });

  test("an upload that breaks off leaves the earlier blob, and is pruned", async () => {
    await blobs.put(name, Buffer.from("earlier"), kept);
    const killed = interrupted(large(), () => Promise.reject(new Error("killed")));
    await expect(blobs.put(name, killed, kept)).rejects.toThrow("killed");
    expect(await rows("blob_chunks")).toBe(2);
    await blobs.prune(Date.now() + UPLOAD_IDLE_MS);
    expect([await rows("blob_uploads"), await rows("blob_chunks")]).toEqual([0, 0]);
    expect(await read()).toBe(btoa("earlier"));
  });

  test("an upload that was pruned while it stalled fails", async () => {
    const stalled = interrupted(large(), () => blobs.prune(Date.now() + UPLOAD_IDLE_MS));
    await expect(blobs.put(name, stalled, kept)).rejects.toThrow("has to start again");
    expect(await read()).toBeUndefined();
  });

  test("a reader gets the version that it began with, or an error", async () => {
    const first = large();
    await blobs.put(name, first, kept);
    const [prompt, late]: any[] = [await blobs.get(name), await blobs.get(name)];
    await blobs.put(name, large(), kept);
    expect((await buffer(prompt.content)).equals(first)).toBe(true);
    await blobs.prune(Date.now());
    await expect(buffer(late.content)).rejects.toThrow("replaced or removed");
  });

  test("unlessPresent yields to a blob or a note, but not to one that expired", async () => {
    await blobs.put(name, Buffer.from("expired"), { ttlMs: -1 });
    expect(await read()).toBeUndefined();
    await blobs.put(name, Buffer.from("first"), { ...kept, unlessPresent: true });
    await blobs.put(name, large(), { ...kept, unlessPresent: true });
    await blobs.note(name, "s3://a", { ...kept, unlessPresent: true });
    expect(await read()).toBe(btoa("first"));
    await blobs.note(name, "s3://b", kept);
    await blobs.put(name, Buffer.from("third"), { ...kept, unlessPresent: true });
    expect(await read()).toBe("s3://b");
    await blobs.prune(Date.now());
    expect(await rows("blob_chunks")).toBe(0);
  });

  test("one pruning removes all that expired, and nothing else", async () => {
    for (let id = 0; id < 230; id++) await blobs.put({ kind: "log", id: `${id}` }, Buffer.from("log"), kept);
    await blobs.put(name, randomBytes(40 * CHUNK_BYTES), kept);
    await blobs.put({ kind: "errored-state", id: "a" }, Buffer.from("state"), { ttlMs: null });
    await blobs.put({ kind: "log", id: "0" }, Buffer.from("later"), { ttlMs: 3 * HOUR });
    await blobs.put({ kind: "log", id: "0" }, Buffer.from("again"), kept);
    await blobs.prune(Date.now() + 2 * HOUR);
    expect([await rows("blobs"), await rows("blob_uploads"), await rows("blob_chunks")]).toEqual([2, 0, 0]);
    expect(await read({ kind: "log", id: "0" })).toBe(btoa("again"));
    expect(await read({ kind: "errored-state", id: "a" })).toBe(btoa("state"));
  });

  test("removing takes only the named kind", async () => {
    await blobs.put(name, large(), kept);
    await blobs.put({ kind: "log", id: name.id }, Buffer.from("log"), kept);
    await blobs.remove([name, { kind: "log", id: "other" }]);
    expect([await read(), await read({ kind: "log", id: name.id })]).toEqual([undefined, btoa("log")]);
  });
});

test("an upload that fills the embedded database gives the room back at once", async () => {
  const { database, remove } = await testDatabase("embedded");
  onTestFinished(remove);
  const blobs = new DatabaseBlobs(database);
  await sql`pragma max_page_count = 600`.execute(database.sql);
  await expect(blobs.put(name, randomBytes(12 * CHUNK_BYTES), kept)).rejects.toThrow("out of disk space");
  expect(await blobs.get(name)).toBeUndefined();
  await blobs.put(name, large(), kept);
  expect(await blobs.get(name)).toMatchObject({ kind: "stored" });
});
