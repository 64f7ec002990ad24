import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Artifacts } from "../../../src/protocol/artifacts/artifacts.ts";
import { searchDiff } from "../../../src/server/console/diff-search.ts";
import { readLogFrom } from "../../../src/server/console/read-log.ts";
import { openStore } from "../../../src/server/store/store.ts";
import { startBench } from "../../worker/support/bench.ts";

/** What format 1 left in Redis for the console, during an apply. Like the other samples, it is never made again. */
const sample = JSON.parse(readFileSync("test/fixtures/formats/console-1.json", "utf8"));

test("an overview, its runs, a diff, a growing log and a session open whole", async () => {
  const { redis } = await startBench();
  for (const [key, bytes] of Object.entries<string>(sample.strings)) await redis.set(key, Buffer.from(bytes, "base64"));
  for (const [key, flat] of Object.entries<string[]>(sample.sortedSets)) await redis.zadd(key, ...flat.toReversed());
  for (const [key, entries] of Object.entries<string[][]>(sample.streams))
    for (const [id, field, bytes] of entries) await redis.xadd(key, id, field, Buffer.from(bytes, "base64"));
  const { repositoryId } = sample;
  const keys = [Buffer.from(sample.key, "hex")];
  const [store, artifacts] = [openStore(redis, keys, 1000), new Artifacts(redis, keys)];
  const subject = { kind: "pull", repositoryId, number: 1 };

  const overview = Buffer.from(sample.strings[`planlock:board:${repositoryId}:pull:1`], "base64");
  expect(await store.overviews.read(subject)).toMatchObject(JSON.parse(String(overview)));
  const [apply, plan, discovery] = await store.runHistory.of(subject);
  expect([apply.planId, plan.ending.plan.counts.add, discovery.kind]).toEqual([plan.id, 2, "discover"]);
  const found = await searchDiff(await artifacts.readDiff(repositoryId, plan.id), { words: ["shop"], page: 1 });
  expect(found.entries).toMatchObject([{ action: "create", address: "terraform_data.x" }]);
  expect((await readLogFrom(artifacts, apply, 0, 0)).text).toContain("apply in acme/infra-1, stack a");
  expect(await store.sessions.find(sample.session)).toMatchObject({ login: "author" });
});
