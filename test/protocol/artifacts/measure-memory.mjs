// Prints the peak memory of a worker and a server that store and restore a large bundle in S3. It needs a build and `weed`.
import { fork } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { appendFile, mkdtemp, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bundleContext } from "../../../dist/src/protocol/artifacts/bundles.js";
import { grantKeys } from "../../../dist/src/protocol/artifacts/run-keys.js";
import { sealStream } from "../../../dist/src/protocol/artifacts/seal.js";

const keys = [Buffer.alloc(32, 1)];
const [planId, applyId] = ["0123456789ab", "ba9876543210"];
const identity = { repositoryId: 1, state: "s", planId };
const peak = () => Math.round(process.resourceUsage().maxRSS / 1024);
const built = (path) => import(`../../../dist/${path}.js`);

/** The real routes for bundles. Each message tells it the approved digest, and is answered with its peak. */
async function server(bucket) {
  const { Hono } = await import("hono");
  const { testDatabase } = await import("../../support/databases.mjs");
  const { serveOnLoopback } = await built("src/demo/github/loopback");
  const { Artifacts } = await built("src/protocol/artifacts/artifacts");
  const { blobRoutes } = await built("src/server/api/blobs");
  const { DatabaseBlobs } = await built("src/server/blobs/database-blobs");
  const { database, remove } = await testDatabase("embedded");
  const blobs = new DatabaseBlobs(database);
  // No live log is written, so there is no Redis.
  const artifacts = new Artifacts(blobs, undefined, keys, { kind: "s3", bucket, prefix: "" }, process.env);
  const stack = { state: "s", rules: { planTtlMs: 600_000 } };
  let bundleDigest;
  const heldTask = async (_, { ticket }) => ({
    repositoryId: 1,
    task: { kind: ticket.runId === planId ? "plan" : "apply", stack, planId, bundleDigest },
  });
  const routes = blobRoutes({ artifacts, blobs, heldTask, log: console });
  const { url } = await serveOnLoopback(new Hono().route("/internal/v1/runs/blobs", routes));
  await artifacts.storage.check();
  process.on("disconnect", () => void remove().then(() => process.exit()));
  process.on("message", (digest) => {
    bundleDigest = digest;
    process.send({ peak: peak() });
  });
  process.send({ url });
}

async function worker(mebibytes) {
  const { startSeaweed } = await import("../../support/seaweed.mjs");
  const { RunArtifacts } = await built("src/protocol/artifacts/run-artifacts");
  const { S3Blobs } = await built("src/protocol/artifacts/s3-blobs");
  const { packPlan, parseBundle, unpackBundle } = await built("worker/bundle/bundle");
  const { takeSnapshot } = await built("worker/bundle/snapshot");
  const { RemoteBlobs } = await built("worker/delivery/remote-blobs");
  const { RunDirectory } = await built("worker/run-directory/run-directory");
  const scratch = await mkdtemp(join(tmpdir(), "measure-memory-"));
  const seaweed = await startSeaweed(join(scratch, "seaweed"));
  const child = fork(import.meta.filename, ["server", seaweed.bucket], {
    env: { ...process.env, ...seaweed.environment },
  });
  const directory = await RunDirectory.create(keys);
  const tell = async (digest) => (child.send(digest), (await once(child, "message"))[0]);

  async function measure(step, work, digest = "") {
    await tell(digest);
    const started = Date.now();
    const result = await work();
    const seconds = ((Date.now() - started) / 1000).toFixed(1);
    console.log(`${step}: ${seconds} s, peak so far ${peak()} MiB, the server's ${(await tell(digest)).peak} MiB`);
    return result;
  }

  try {
    const [{ url }] = await once(child, "message");
    const artifacts = new RunArtifacts(new RemoteBlobs(url, ""), undefined, {
      keys: grantKeys(keys, planId),
      store: "s3",
    });
    const callerOf = (runId) => ({ lease: { ticket: { v: 1, subject: "", runId }, lease: "x".repeat(16) } });
    const { plan } = directory.paths;
    const before = await takeSnapshot(directory.paths);
    const pack = async () => (await packPlan(directory, before, { secretVars: {}, json: "{}" })).value;
    async function restore(digest) {
      await rm(plan);
      const stored = await artifacts.readBundle(identity, digest, callerOf(applyId));
      await unpackBundle(await parseBundle(stored.read), directory.paths).finally(stored.close);
    }
    await measure("idle", () => {});
    for (let written = 0; written < mebibytes; written++) await appendFile(plan, randomBytes(2 ** 20));
    const digest = await measure("store", async () => {
      const { value: sealed } = await artifacts.sealBundle(identity, await pack());
      await artifacts.storeBundle(identity, sealed, callerOf(planId)).finally(() => sealed.close());
      return sealed.digest;
    });
    await measure("restore", () => restore(digest), digest);

    const [hash, bucket] = [
      createHash("sha256"),
      new S3Blobs({ bucket: seaweed.bucket, prefix: "" }, seaweed.environment),
    ];
    async function* sealedWithMaster() {
      for await (const chunk of sealStream(keys, bundleContext(identity), await pack()))
        yield (hash.update(chunk), chunk);
    }
    await bucket.put({ kind: "bundle", id: planId }, sealedWithMaster(), { ttlMs: null }).finally(() => bucket.close());
    const earlier = hash.digest("hex");
    await measure("restore one that PLANLOCK_KEY sealed", () => restore(earlier), earlier);
    console.log(`restored ${(await stat(plan)).size / 2 ** 20} MiB`);
  } finally {
    child.disconnect();
    await Promise.all([directory.remove(), seaweed.stop()]);
    await rm(scratch, { recursive: true });
  }
}

await (process.argv[2] === "server" ? server(process.argv[3]) : worker(Number(process.argv[2] ?? 400)));
