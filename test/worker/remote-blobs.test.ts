import { randomBytes, randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { Hono, type MiddlewareHandler } from "hono";
import { pino } from "pino";
import { afterAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { serveOnLoopback } from "../../src/demo/github/loopback.ts";
import { Artifacts } from "../../src/protocol/artifacts/artifacts.ts";
import {
  BLOBS_PATH,
  MAX_BUNDLE_BYTES,
  PIECE_BYTES,
  REQUEST_HEADER,
} from "../../src/protocol/artifacts/blob-requests.ts";
import { bundleContext } from "../../src/protocol/artifacts/bundles.ts";
import { sealParcel } from "../../src/protocol/artifacts/parcel.ts";
import { RunArtifacts } from "../../src/protocol/artifacts/run-artifacts.ts";
import { sealFiles } from "../../src/protocol/artifacts/run-files.ts";
import { grantKeys, runKeys } from "../../src/protocol/artifacts/run-keys.ts";
import { seal } from "../../src/protocol/artifacts/seal.ts";
import { RUNS_PATH } from "../../src/protocol/runs/messages.ts";
import { blobRoutes } from "../../src/server/api/blobs.ts";
import { DatabaseBlobs } from "../../src/server/blobs/database-blobs.ts";
import { writeReceipt } from "../../src/server/runs/receipts.ts";
import { RemoteBlobs } from "../../worker/delivery/remote-blobs.ts";
import { digestOf, read } from "../protocol/artifacts/bundles.ts";
import { testDatabase } from "../support/databases.mjs";

const [OLD, NEW] = [randomBytes(32), randomBytes(32)];
const [planId, applyId] = ["0123456789ab", "ba9876543210"];
const identity = { repositoryId: 7, state: "s", planId };
const name = { kind: "bundle", id: planId } as const;
const callerOf = (runId: string) => ({ lease: { ticket: { v: 1, subject: "7/1", runId }, lease: "x".repeat(16) } });
const [planner, applier] = [callerOf(planId), callerOf(applyId)];

const { database, remove } = await testDatabase("embedded");
const blobs = new DatabaseBlobs(database);
const chunks = () => database.sql.selectFrom("blob_chunks").select("position").execute();
afterAll(remove);
beforeEach(async () => {
  for (const table of ["blobs", "blob_uploads"]) await database.sql.deleteFrom(table).execute();
});

/** The real routes on a real database, with `front` in the place of a proxy. The plan's key has since become the older. */
async function open(front: MiddlewareHandler = (_, next) => next(), silenceMs?: number) {
  const stack = { state: "s", rules: { planTtlMs: 60_000 } };
  const apply = { kind: "apply", stack, planId, bundleDigest: "" };
  const [parcels, worker] = [[], { kind: "token", id: "a", pool: "default", revoked: false }];
  const routes = blobRoutes({
    settings: { keys: [NEW, OLD] },
    artifacts: new Artifacts(blobs, undefined, [NEW, OLD]),
    blobs,
    log: pino({ enabled: false }),
    heldTask: async (_, { ticket }) => ({
      repositoryId: 7,
      task: ticket.runId === planId ? { kind: "plan", stack } : apply,
    }),
    acceptParcel: async (parcel) => (parcels.push(parcel), { kind: "opened", reported: true, unstored: null }),
  });
  const router = new Hono().use(front).use((context, next) => (context.set("worker", worker), next()));
  const server = await serveOnLoopback(router.route(RUNS_PATH + BLOBS_PATH, routes));
  onTestFinished(() => server.stop());
  const remote = new RemoteBlobs(server.url, "token", silenceMs);
  const artifactsWith = (keys) => new RunArtifacts(remote, undefined, { keys, store: "database" });
  const [ofPlan, ofApply] = [grantKeys([OLD], planId), grantKeys([NEW, OLD], applyId, planId)].map(artifactsWith);
  return {
    url: server.url + RUNS_PATH + BLOBS_PATH,
    remote,
    parcels,
    worker,
    store: async (plain: Buffer, caller = planner): Promise<string> => {
      const { value: sealed } = await ofPlan.sealBundle(identity, Readable.from([plain]));
      await ofPlan.storeBundle(identity, sealed, caller).finally(sealed.close);
      return sealed.digest;
    },
    /** `recorded` is the digest that the server has, and `digest` the one that the worker was given. */
    fetchBundle: (digest: string, recorded = digest, caller = applier) => {
      apply.bundleDigest = recorded;
      return read(ofApply, identity, digest, caller);
    },
  };
}

test("carries a bundle of several pieces there and back, across a rotation, and checks its digest", async () => {
  const { store, fetchBundle } = await open();
  expect(await fetchBundle("")).toBe("missing");
  const bytes = randomBytes(2 * PIECE_BYTES + 1);
  const digest = await store(bytes);
  expect(bytes.equals(await fetchBundle(digest))).toBe(true);
  await store(Buffer.from("another plan"));
  expect(await fetchBundle(digest)).toBe("altered");
});

test("a bundle that PLANLOCK_KEY sealed opens only with its own digest, and only for its own plan", async () => {
  const { fetchBundle } = await open();
  async function storeOld(plain: Buffer, whose = identity): Promise<string> {
    const sealed = seal([OLD], bundleContext(whose), plain);
    await blobs.put(name, sealed, { ttlMs: 60_000 });
    return digestOf(sealed);
  }
  const bytes = randomBytes(PIECE_BYTES);
  const digest = await storeOld(bytes);
  expect(bytes.equals(await fetchBundle(digest))).toBe(true);
  const other = await storeOld(Buffer.from("another plan"));
  expect([await fetchBundle(digest), await fetchBundle(digest, other)]).toEqual(["altered", "altered"]);
  expect(await fetchBundle(await storeOld(bytes, { ...identity, planId: applyId }))).toBe("unreadable");
});

test("a large parcel goes in pieces that leave nothing behind, and opens only under its own run's name", async () => {
  const { remote, parcels } = await open();
  const keys = runKeys([OLD], planId);
  const files = await sealFiles(keys, planId, { log: randomBytes(2 * PIECE_BYTES) });
  const own = sealParcel(keys, { runId: planId, report: null, files });
  expect(await remote.putParcel(own.name, own.sealed, undefined)).toMatchObject({ kind: "opened" });
  const forged = sealParcel(keys, { runId: applyId, report: null, files });
  expect(await remote.putParcel(forged.name, forged.sealed, undefined)).toEqual({ kind: "unreadable" });
  expect(parcels.map((parcel) => [parcel.runId, parcel.files.log === files.log])).toEqual([[planId, true]]);
  expect(await chunks()).toEqual([]);
});

test("a revoked token may send the files of its own apply in a parcel, but no report, and has no note opened", async () => {
  const { remote, parcels, worker } = await open();
  worker.revoked = true;
  const keys = runKeys([OLD], applyId);
  const files = await sealFiles(keys, applyId, { log: Buffer.from("log") });
  const parcel = sealParcel(keys, { runId: applyId, report: { outcome: { kind: "applied" } }, files });
  function send(kind: string, tokenId: string) {
    const task = { kind, stack: { rules: { pools: { plan: "default", apply: "default" } } } };
    const receipt = writeReceipt([OLD], applier.lease, task, tokenId);
    return remote.putParcel(parcel.name, parcel.sealed, { ...applier.lease, receipt });
  }
  await expect(send("plan", "a")).rejects.toMatchObject({ status: 403 });
  await expect(send("apply", "b")).rejects.toMatchObject({ status: 403 });
  await expect(remote.openNote({ sealed: "" })).rejects.toMatchObject({ status: 403 });
  expect(await send("apply", "a")).toEqual({ kind: "opened", reported: false, unstored: null });
  expect(parcels).toEqual([{ runId: applyId, report: null, files }]);
});

test.each([
  [200, "<html>Sign in</html>"],
  [200, "{}"],
  [404, '{"kind":"missing"}'],
  [413, "Too large"],
] as const)("takes a proxy's %i with %s neither for stored nor for missing", async (status, page) => {
  const { store, fetchBundle, remote } = await open(async (context) => context.text(page, status));
  const fault = { name: "StorageFault", code: `status ${status}`, message: expect.stringContaining("proxy") };
  await expect(store(Buffer.from("plan"))).rejects.toMatchObject(fault);
  await expect(fetchBundle("")).rejects.toMatchObject(fault);
  await expect(remote.putParcel("name", Buffer.from("parcel"), undefined)).rejects.toMatchObject(fault);
  await expect(remote.openNote({ sealed: "" })).rejects.toMatchObject(fault);
});

test("a piece that got lost on the way leaves no blob, and no chunks", async () => {
  let requests = 0;
  const { store } = await open(async (context, next) =>
    ++requests === 2 ? context.json({ received: (await context.req.arrayBuffer()).byteLength }) : next(),
  );
  await expect(store(randomBytes(3 * PIECE_BYTES))).rejects.toMatchObject({ code: "status 503" });
  expect([await blobs.get(name), await chunks()]).toEqual([undefined, []]);
});

test("a download that the database cuts short is a fault, and not a shorter bundle", async () => {
  const { store, fetchBundle } = await open();
  const digest = await store(randomBytes(2 * PIECE_BYTES));
  await database.sql.deleteFrom("blob_chunks").where("position", "=", PIECE_BYTES).execute();
  await expect(fetchBundle(digest)).rejects.toMatchObject({ code: "cut short" });
});

test("gives up on a silent server, and stops when it is told to", async () => {
  const { fetchBundle } = await open(() => new Promise(() => {}), 100);
  await expect(fetchBundle("")).rejects.toMatchObject({ code: "ETIMEDOUT" });
  const patient = await open(() => new Promise(() => {}));
  const stopped = { ...applier, signal: AbortSignal.timeout(10) };
  await expect(patient.fetchBundle("", "", stopped)).rejects.toThrow("cannot be reached");
  const waiting = patient.store(Buffer.from("plan"));
  setTimeout(() => patient.remote.close(), 10);
  await expect(waiting).rejects.toThrow("cannot be reached");
});

test("a server takes a body that a proxy sends on without its length, up to the same limit", async () => {
  const { url } = await open();
  async function put(...pieces: Buffer[]): Promise<number> {
    const what = { upload: randomUUID(), position: 0, last: true };
    const headers = { [REQUEST_HEADER]: JSON.stringify({ ...planner, what }) };
    const body = ReadableStream.from(pieces);
    return (await fetch(`${url}/bundle/${planId}`, { method: "PUT", headers, body, duplex: "half" })).status;
  }
  expect(await put(Buffer.from("pl"), Buffer.from("an"))).toBe(200);
  expect(await put(Buffer.alloc(PIECE_BYTES), Buffer.alloc(1))).toBe(413);
  expect((await blobs.get(name)).bytes).toBe(4);
});

test("a server refuses what is too large, or is of no kind of a worker's", async () => {
  const { url } = await open();
  async function put(path: string, request: object, body = Buffer.from("x")): Promise<number> {
    const what = { upload: randomUUID(), position: 0, last: true };
    const headers = { [REQUEST_HEADER]: JSON.stringify({ ...planner, what, ...request }) };
    return (await fetch(`${url}/${path}`, { method: "PUT", headers, body })).status;
  }
  const past = { upload: randomUUID(), position: MAX_BUNDLE_BYTES.database, last: true };
  expect(await put(`bundle/${planId}`, { what: past })).toBe(413);
  expect(await put(`bundle/${planId}`, { what: { bytes: MAX_BUNDLE_BYTES.s3 + 1, digest: "0".repeat(64) } })).toBe(413);
  expect(await put(`bundle/${planId}`, { lease: undefined })).toBe(400);
  expect(await put(`bundle/${planId}`, applier)).toBe(409);
  expect(await put(`log/${planId}`, {})).toBe(404);
  expect(await put("parcel/not-a-parcel", {})).toBe(400);
  // Last, because the server then closes the connection.
  expect(await put(`bundle/${planId}`, {}, Buffer.alloc(PIECE_BYTES + 1))).toBe(413);
  expect(await database.sql.selectFrom("blobs").selectAll().execute()).toEqual([]);
});
