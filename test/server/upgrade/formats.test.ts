import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseSubject } from "../../../src/domain/subjects/subject.ts";
import { Artifacts } from "../../../src/protocol/artifacts/artifacts.ts";
import { parsePublicKeys, verifyEvidence } from "../../../src/protocol/evidence/signature.ts";
import { readHoldMarker } from "../../../src/protocol/holds/marker.ts";
import { Ticket } from "../../../src/protocol/runs/messages.ts";
import { DatabaseBlobs } from "../../../src/server/blobs/database-blobs.ts";
import { searchDiff } from "../../../src/server/console/diff-search.ts";
import { readLogFrom } from "../../../src/server/console/read-log.ts";
import { parseBundle, unpackBundle } from "../../../worker/bundle/bundle.ts";
import { runPaths } from "../../../worker/run-directory/run-paths.ts";
import { ENGINES } from "../../support/databases.mjs";
import { CONSOLE_SAMPLE, ID, KEYS, load, newServer, PULL, SAMPLE, useRedis } from "./support.ts";

const old = useRedis();
const stored = (key) => JSON.parse(SAMPLE.hashes[key].json);

describe.each(ENGINES)("imported into %s", (kind) => {
  async function imported(sample) {
    await load(old.redis, sample);
    const { database, store, upgrade } = await newServer(old.redis, kind);
    await upgrade();
    return { store, artifacts: new Artifacts(new DatabaseBlobs(database), old.redis, KEYS) };
  }

  test("records open whole, and the audit log verifies", async () => {
    const { store } = await imported(SAMPLE);
    const { v: _v, readings, ...same } = stored(`planlock:docket:${ID}:pull:1`);
    const record = await store.records.record(PULL);
    expect(record).toStrictEqual({ ...same, kind: "pull", outputsRuns: readings });
    expect(await store.records.repoRecord(ID)).toStrictEqual(stored(`planlock:ledger:${ID}`));
    expect(await store.watches.watching(ID)).toContainEqual(PULL);
    expect(await store.repositories.byId(ID)).toMatchObject({ owner: "acme", name: "infra-1" });
    expect(await store.repositories.idOf("acme/infra-1")).toBe(ID);
    expect(await store.verdicts.read(PULL)).toMatchObject({ checks: { apply: { level: "pending" } } });
    expect(await store.runResults.outputs(ID)).toMatchObject([{ stackId: "a", outputs: { name: { value: "shop" } } }]);
    const { drift, discovery, values } = stored(`planlock:docket:${ID}:branch`);
    expect(await store.records.record({ kind: "drift", repositoryId: ID })).toMatchObject({
      ...drift,
      discovery,
      values,
    });
    const [version] = await store.versions.latest(ID);
    expect([version.stackId, await store.versions.of(ID, version.state)]).toEqual(["a", [version]]);
    expect(await store.runResults.withheld(ID, record.discovery.result.found.stacks[0])).toHaveLength(1);
    expect(await store.runResults.applyOutputs(ID, version.runId)).toMatchObject({ stackId: "a" });

    const [, [, lastLine]] = SAMPLE.streams[`planlock:audit:${ID}`].at(-1);
    expect(await store.markerStamps.newestAt(ID)).toBe(JSON.parse(lastLine).at);

    await store.audit.append(ID, [{ v: 1, at: Date.now(), pull: null, head: null, kind: "frozen" }]);
    const { check, lines } = await store.audit.open(ID);
    const read = [];
    for await (const { line } of lines) if (check.add(line)) read.push(line);
    const written = SAMPLE.streams[`planlock:audit:${ID}`].map(([, [, line]]) => line);
    expect([read.slice(0, -1), check.finish()]).toEqual([written, []]);
  });

  test("a queued apply is due, and finds its run, and its plan's bundle, changes and log", async () => {
    const { store, artifacts } = await imported(SAMPLE);
    const turns = [await store.schedule.takeTurn(), await store.schedule.takeTurn()];
    expect(turns.map((turn) => turn.subject)).toContainEqual(PULL);
    const [, job] = Object.entries<any>(SAMPLE.hashes).find(([key]) => key.includes(":queue:"));
    const ticket = Ticket.parse(JSON.parse(job.data));
    const { task } = await store.records.run(parseSubject(ticket.subject), ticket.runId);
    const { planId } = task;
    expect((await store.runResults.changes([planId])).get(planId).listed).toMatchObject([
      { address: "terraform_data.x" },
    ]);
    expect(String(await artifacts.readLog(planId))).toContain("Stored the plan");

    const sealed = await artifacts.readBundle({ repositoryId: ID, state: task.stack.state, planId }, task.bundleDigest);
    const bundle = await parseBundle(sealed.read);
    expect(bundle.manifest.secretVars).toEqual({ pass: "a-sample-secret" });
    const paths = runPaths(bundle.manifest.directory);
    mkdirSync(paths.tree, { recursive: true });
    onTestFinished(() => rmSync(paths.root, { recursive: true }));
    await unpackBundle(bundle, paths);
    await sealed.close();
    expect(readFileSync(paths.plan, "latin1")).toMatch(/^PK[^]*tfplan/);
  });

  test("an overview, its runs, a diff, a growing log and a session open whole", async () => {
    const { store, artifacts } = await imported(CONSOLE_SAMPLE);
    const overview = Buffer.from(CONSOLE_SAMPLE.strings[`planlock:board:${ID}:pull:1`], "base64");
    expect(await store.overviews.read(PULL)).toMatchObject(JSON.parse(String(overview)));
    const [apply, plan, discovery] = await store.runHistory.of(PULL);
    expect([apply.planId, plan.ending.plan.counts.add, discovery.kind]).toEqual([plan.id, 2, "discover"]);
    const found = await searchDiff(await artifacts.readDiff(ID, plan.id), { words: ["shop"], page: 1 });
    expect(found.entries).toMatchObject([{ action: "create", address: "terraform_data.x" }]);
    expect((await readLogFrom(artifacts, apply, 0, 0)).text).toContain("apply in acme/infra-1, stack a");
    expect(await store.sessions.find(CONSOLE_SAMPLE.session)).toMatchObject({ login: "author" });
  });
});

test("an export of evidence verifies", () => {
  const files = new Map(
    Object.entries<string>(SAMPLE.evidence).map(([name, bytes]) => [name, Buffer.from(bytes, "base64")]),
  );
  expect(verifyEvidence(files, parsePublicKeys(SAMPLE.publicKey)).ok).toBe(true);
});

test("the hold marker opens", () => {
  const { marks, intact } = readHoldMarker(KEYS, { repositoryId: ID, pull: 1 }, SAMPLE.comment);
  expect([intact, ...marks.map(({ stackId, phase }) => `${stackId} ${phase}`)]).toEqual([
    true,
    "a ended",
    "b applying",
  ]);
});
