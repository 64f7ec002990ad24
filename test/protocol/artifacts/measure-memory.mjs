// Prints the peak memory of storing and restoring a large bundle in S3. It needs a build and `weed`.
import { randomBytes } from "node:crypto";
import { appendFile, mkdtemp, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Artifacts } from "../../../dist/src/protocol/artifacts/artifacts.js";
import { DatabaseBlobs } from "../../../dist/src/server/blobs/database-blobs.js";
import { packPlan, parseBundle, unpackBundle } from "../../../dist/worker/bundle/bundle.js";
import { RunDirectory } from "../../../dist/worker/run-directory/run-directory.js";
import { takeSnapshot } from "../../../dist/worker/bundle/snapshot.js";
import { testDatabase } from "../../support/databases.mjs";
import { startSeaweed } from "../../support/seaweed.mjs";

const mebibytes = Number(process.argv[2] ?? 400);
const keys = [randomBytes(32)];
const identity = { repositoryId: 1, state: "s", planId: "a" };

async function measure(step, work) {
  const started = Date.now();
  const result = await work();
  const peak = Math.round(process.resourceUsage().maxRSS / 1024);
  console.log(`${step}: ${((Date.now() - started) / 1000).toFixed(1)} s, peak so far ${peak} MiB`);
  return result;
}

const scratch = await mkdtemp(join(tmpdir(), "measure-memory-"));
const seaweed = await startSeaweed(join(scratch, "seaweed"));
const { database, remove } = await testDatabase("embedded");
const storage = { kind: "s3", bucket: seaweed.bucket, prefix: "" };
// No live log is written, so there is no Redis.
const artifacts = new Artifacts(new DatabaseBlobs(database), undefined, keys, storage, seaweed.environment);
const directory = await RunDirectory.create(keys);
try {
  const { plan } = directory.paths;
  const before = await takeSnapshot(directory.paths);
  await measure("idle", () => artifacts.storage.check());
  for (let written = 0; written < mebibytes; written++) await appendFile(plan, randomBytes(2 ** 20));
  const digest = await measure("store", async () => {
    const packed = await packPlan(directory, before, { secretVars: {}, json: "{}" });
    const { value: sealed } = await artifacts.sealBundle(identity, packed.value);
    await artifacts.storeBundle(identity, sealed, 60_000).finally(() => sealed.close());
    return sealed.digest;
  });
  await rm(plan);
  await measure("restore", async () => {
    const stored = await artifacts.readBundle(identity, digest);
    await unpackBundle(await parseBundle(stored.read), directory.paths).finally(stored.close);
  });
  console.log(`restored ${(await stat(plan)).size / 2 ** 20} MiB`);
} finally {
  await Promise.all([artifacts.storage.close(), directory.remove(), seaweed.stop(), remove()]);
  await rm(scratch, { recursive: true });
}
