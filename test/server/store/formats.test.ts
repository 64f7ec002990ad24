import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { parseSubject } from "../../../src/domain/subjects/subject.ts";
import { Artifacts } from "../../../src/protocol/artifacts/artifacts.ts";
import { parsePublicKeys, verifyEvidence } from "../../../src/protocol/evidence/signature.ts";
import { readHoldMarker } from "../../../src/protocol/holds/marker.ts";
import { Ticket } from "../../../src/protocol/runs/messages.ts";
import { toStored } from "../../../src/server/store/record-format.ts";
import { openStore } from "../../../src/server/store/store.ts";
import { startPrivateRedis } from "../../../src/toolchain/private-redis.ts";
import { parseBundle, unpackBundle } from "../../../worker/bundle/bundle.ts";
import { runPaths } from "../../../worker/run-directory/run-paths.ts";

/**
 * What format 1 left in Redis and on GitHub, with stack `a` applied and the apply of `b` queued. Users have such
 * data, so the sample is never made again: a release that changes a format adds a migration and a further sample.
 */
const sample = JSON.parse(readFileSync("test/fixtures/formats/1.json", "utf8"));
const { repositoryId } = sample;
const keys = [Buffer.alloc(32, 9), Buffer.from(sample.key, "hex")];
const subject = { kind: "pull", repositoryId, number: 1 };

const directory = mkdtempSync(join(tmpdir(), "planlock-formats-"));
const server = await startPrivateRedis({ directory });
const redis = new Redis(server.url);
const store = openStore(redis, keys, 1000);

beforeAll(async () => {
  for (const [key, bytes] of Object.entries<string>(sample.strings)) await redis.set(key, Buffer.from(bytes, "base64"));
  for (const [key, fields] of Object.entries<object>(sample.hashes)) await redis.hset(key, fields);
  for (const [key, items] of Object.entries<string[]>(sample.lists)) await redis.rpush(key, ...items);
  for (const [key, entries] of Object.entries<any[]>(sample.streams))
    for (const [id, fields] of entries) await redis.xadd(key, id, ...fields);
});

afterAll(async () => {
  redis.disconnect();
  await server.stop();
  rmSync(directory, { recursive: true });
});

test("records open whole", async () => {
  const stored = (key) => JSON.parse(sample.hashes[key].json);
  expect(toStored(await store.records.record(subject))).toStrictEqual(stored(`planlock:docket:${repositoryId}:pull:1`));
  expect(await store.records.repoRecord(repositoryId)).toMatchObject(stored(`planlock:ledger:${repositoryId}`));
  expect(await store.records.openSubjects(repositoryId)).toContainEqual(subject);
  expect(await store.repositories.byId(repositoryId)).toMatchObject({ owner: "acme", name: "infra-1" });
  expect(await store.verdicts.read(subject)).toMatchObject({ checks: { apply: { level: "pending" } } });
  expect(await store.runResults.outputs(repositoryId)).toMatchObject([
    { stackId: "a", outputs: { name: { value: "shop" } } },
  ]);
  expect(toStored(await store.records.record({ kind: "drift", repositoryId }))).toStrictEqual(
    stored(`planlock:docket:${repositoryId}:branch`),
  );
  const [version] = await store.versions.latest(repositoryId);
  expect([version.stackId, await store.versions.of(repositoryId, version.state)]).toEqual(["a", [version]]);
  const { stacks } = (await store.records.record(subject)).discovery.result.found;
  expect(await store.runResults.withheld(repositoryId, stacks[0])).toHaveLength(1);
  expect(await store.runResults.applyOutputs(repositoryId, version.runId)).toMatchObject({ stackId: "a" });
});

test("the audit log and an export of evidence verify", async () => {
  const { check, lines } = await store.audit.open(repositoryId);
  let count = 0;
  for await (const { line } of lines) count += Number(check.add(line) !== undefined);
  expect([count, check.finish()]).toEqual([sample.streams[`planlock:audit:${repositoryId}`].length, []]);
  const files = new Map(
    Object.entries<string>(sample.evidence).map(([name, bytes]) => [name, Buffer.from(bytes, "base64")]),
  );
  expect(verifyEvidence(files, parsePublicKeys(sample.publicKey)).ok).toBe(true);
});

test("a queued apply finds its run, and its plan's bundle, changes and log", async () => {
  const [, job] = Object.entries<any>(sample.hashes).find(([key]) => key.includes(":queue:"));
  const ticket = Ticket.parse(JSON.parse(job.data));
  const { task } = (await store.records.record(parseSubject(ticket.subject))).runs.find(
    ({ id }) => id === ticket.runId,
  );
  const { planId } = task;
  expect((await store.runResults.changes([planId])).get(planId).listed).toMatchObject([
    { address: "terraform_data.x" },
  ]);
  const artifacts = new Artifacts(redis, keys);
  expect(String(await artifacts.readLog(planId))).toContain("Stored the plan");

  const stored = await artifacts.readBundle({ repositoryId, state: task.stack.state, planId }, task.bundleDigest);
  const bundle = await parseBundle(stored.read);
  expect(bundle.manifest.secretVars).toEqual({ pass: "a-sample-secret" });
  const paths = runPaths(bundle.manifest.directory);
  mkdirSync(paths.tree, { recursive: true });
  onTestFinished(() => rmSync(paths.root, { recursive: true }));
  await unpackBundle(bundle, paths);
  await stored.close();
  expect(readFileSync(paths.plan, "latin1")).toMatch(/^PK[^]*tfplan/);
});

test("the hold marker opens", () => {
  const { marks, intact } = readHoldMarker(keys, { repositoryId, pull: 1 }, sample.comment);
  expect([intact, ...marks.map(({ stackId, phase }) => `${stackId} ${phase}`)]).toEqual([
    true,
    "a ended",
    "b applying",
  ]);
});

test("a record of a later format stops the work, and is not taken for absent", async () => {
  await redis.hset(`planlock:docket:${repositoryId}:pull:2`, "json", '{"v":99}');
  await expect(store.records.record({ ...subject, number: 2 })).rejects.toThrow(/If a newer release wrote it, upgrade/);
});
