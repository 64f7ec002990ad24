import { randomBytes, randomUUID } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { Hono, type MiddlewareHandler } from "hono";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { serveOnLoopback } from "../../src/demo/github/loopback.ts";
import {
  BLOBS_PATH,
  MAX_BUNDLE_BYTES,
  PIECE_BYTES,
  REQUEST_HEADER,
} from "../../src/protocol/artifacts/blob-requests.ts";
import { RUNS_PATH } from "../../src/protocol/runs/messages.ts";
import { blobRoutes } from "../../src/server/api/blobs.ts";
import { DatabaseBlobs } from "../../src/server/blobs/database-blobs.ts";
import { RemoteBlobs } from "../../worker/delivery/remote-blobs.ts";
import { testDatabase } from "../support/databases.mjs";

const id = "0123456789ab";
const bundle = { kind: "bundle", id } as const;
const lease = { ticket: { v: 1, subject: "7:pull:1", runId: id }, lease: "x".repeat(16) } as const;
const options = { ttlMs: 60_000, lease };

/** The real routes on a real database, with `front` in the place of a proxy. */
async function open(front: MiddlewareHandler = (_, next) => next(), silenceMs?: number) {
  const { database, remove } = await testDatabase("embedded");
  const blobs = new DatabaseBlobs(database);
  const routes = blobRoutes(blobs, async () => ({ makes: id, applies: id }), pino({ enabled: false }));
  const server = await serveOnLoopback(new Hono().use(front).route(RUNS_PATH + BLOBS_PATH, routes));
  onTestFinished(() => server.stop().then(remove));
  const url = server.url + RUNS_PATH + BLOBS_PATH;
  return { database, blobs, url, remote: new RemoteBlobs(server.url, "token", silenceMs) };
}

test("carries a blob of several pieces, and a note, there and back", async () => {
  const { remote } = await open();
  expect(await remote.get(bundle, options)).toBeUndefined();
  const bytes = randomBytes(2 * PIECE_BYTES + 1);
  await remote.put(bundle, bytes, options);
  expect(bytes.equals(await buffer((await remote.get(bundle, options)).content))).toBe(true);
  await remote.note(bundle, "s3://bucket at host:1", options);
  expect(await remote.get(bundle, options)).toEqual({ kind: "noted", location: "s3://bucket at host:1" });
});

test.each([
  [200, "<html>Sign in</html>"],
  [200, "{}"],
  [404, '{"storedIn":null}'],
  [413, "Too large"],
] as const)("takes a proxy's %i with %s neither for stored nor for missing", async (status, page) => {
  const { remote } = await open(async (context) => context.text(page, status));
  const fault = { name: "StorageFault", code: `status ${status}`, message: expect.stringContaining("proxy") };
  await expect(remote.put(bundle, Buffer.from("plan"), options)).rejects.toMatchObject(fault);
  await expect(remote.get(bundle, options)).rejects.toMatchObject(fault);
});

test("a piece that got lost on the way leaves no blob, and no chunks", async () => {
  let requests = 0;
  const { remote, blobs, database } = await open(async (context, next) =>
    ++requests === 2 ? context.json({ received: (await context.req.arrayBuffer()).byteLength }) : next(),
  );
  await expect(remote.put(bundle, randomBytes(3 * PIECE_BYTES), options)).rejects.toMatchObject({ code: "status 500" });
  expect(await blobs.get(bundle)).toBeUndefined();
  expect(await database.sql.selectFrom("blob_chunks").select("position").execute()).toEqual([]);
});

test("a download that the database cuts short is a fault, and not a shorter bundle", async () => {
  const { remote, blobs, database } = await open();
  await blobs.put(bundle, randomBytes(2 * PIECE_BYTES), options);
  await database.sql.deleteFrom("blob_chunks").where("position", "=", PIECE_BYTES).execute();
  await expect(buffer((await remote.get(bundle, options)).content)).rejects.toMatchObject({ code: "cut short" });
});

test("gives up on a silent server, and stops when it is told to", async () => {
  const { remote } = await open(() => new Promise(() => {}), 100);
  await expect(remote.get(bundle, options)).rejects.toMatchObject({ code: "ETIMEDOUT" });
  const { remote: patient } = await open(() => new Promise(() => {}));
  await expect(patient.get(bundle, { signal: AbortSignal.timeout(10) })).rejects.toThrow("cannot get to or from");
  const waiting = patient.put(bundle, Buffer.from("plan"), options);
  setTimeout(() => patient.close(), 10);
  await expect(waiting).rejects.toThrow("cannot get to or from");
});

test("a server takes a body that a proxy sends on without its length, up to the same limit", async () => {
  const { url, blobs } = await open();
  async function put(...chunks: Buffer[]): Promise<number> {
    const what = { upload: randomUUID(), position: 0, last: true };
    const headers = { [REQUEST_HEADER]: JSON.stringify({ ...options, what }) };
    const body = ReadableStream.from(chunks);
    return (await fetch(`${url}/bundle/${id}`, { method: "PUT", headers, body, duplex: "half" })).status;
  }
  expect(await put(Buffer.from("pl"), Buffer.from("an"))).toBe(200);
  expect(await put(Buffer.alloc(PIECE_BYTES), Buffer.alloc(1))).toBe(413);
  expect(String(await buffer((await blobs.get(bundle)).content))).toBe("plan");
});

test("a server refuses what is too large, is of no kind of a worker's, or has the wrong life", async () => {
  const { url, database } = await open();
  async function put(path: string, request: object, body = Buffer.from("x")): Promise<number> {
    const what = { upload: randomUUID(), position: 0, last: true };
    const headers = { [REQUEST_HEADER]: JSON.stringify({ ...options, what, ...request }) };
    return (await fetch(`${url}/${path}`, { method: "PUT", headers, body })).status;
  }
  const past = { upload: randomUUID(), position: MAX_BUNDLE_BYTES.database, last: true };
  expect(await put(`bundle/${id}`, { what: past })).toBe(413);
  expect(await put(`bundle/${id}`, { lease: undefined })).toBe(409);
  expect(await put(`evidence-log/${id}`, {})).toBe(400);
  expect(await put("log/not-a-run", {})).toBe(400);
  expect(await put(`log/${id}`, { ttlMs: null })).toBe(400);
  expect(await put(`errored-state/${id}`, {})).toBe(400);
  // Last, because the server then closes the connection.
  expect(await put(`log/${id}`, {}, Buffer.alloc(PIECE_BYTES + 1))).toBe(413);
  expect(await database.sql.selectFrom("blobs").selectAll().execute()).toEqual([]);
});
