import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { copyOf, isSame } from "../../../src/domain/collections/json.ts";
import { emptyRepoRecord } from "../../../src/domain/holds/repository-record.ts";
import { claim, report } from "../../../src/domain/runs/claims.ts";
import { fromStored, StoredRecord } from "../../../src/server/store/record-format.ts";
import { openStore } from "../../../src/server/store/store.ts";
import { NEW, useRedis } from "../../protocol/audit/archive.ts";
import { samplePlan, sampleContext, sampleStack } from "../../support/samples.ts";

const it = useRedis();
const subject = { kind: "pull", repositoryId: 7, number: 1 };
const KEY = "planlock:docket:7:pull:1";
const lease = (index) => ({ runId: `run-${index}`, lease: "lease" });

/** Two servers' stores, and a record with three plans queued. */
async function twoServers() {
  const [first, second] = [1, 2].map(() => openStore(it.redis, [NEW], 1000).records);
  const stacks = ["a", "b", "ü"].map((id, index) => sampleStack(id, index));
  const runs = stacks.map((stack, index) => ({
    id: `run-${index}`,
    task: { kind: "plan", stack, binding: samplePlan(stack, {}).binding, starts: 0, preview: false, given: {} },
    phase: "queued",
    lease: null,
    attempt: 1,
    setback: null,
    notBefore: 0,
    silentSince: null,
    cancelled: false,
  }));
  await first.adoptRepoRecord(7, emptyRepoRecord(0));
  const record = { ...sampleContext(stacks, []).record, runs };
  await first.transact(subject, ({ repoRecord }) => ({ record, repoRecord, audit: [] }));
  return { first, second, stacks };
}

test("a server never acts on its own copy of a record that another has changed", async () => {
  const { first, second } = await twoServers();
  await first.record(subject);
  await second.transact(subject, (records) => claim(records, lease(0), undefined, 1));
  const rival = await first.transact(subject, (records) => claim(records, { ...lease(0), lease: "x" }, undefined, 2));
  expect(rival.after.task).toBeUndefined();
  await it.redis.flushall();
  expect((await first.record(subject)).runs).toEqual([]);
  expect(await first.repoRecord(7)).toBeUndefined();
});

test("a result leaves the other stacks' parts alone, and the copy that is kept is what Redis holds", async () => {
  const { first, second, stacks } = await twoServers();
  await first.transact(subject, (records) => claim(records, lease(1), undefined, 1));
  const outcome = { kind: "planned", summary: samplePlan(stacks[1], { add: 1 }).summary, values: {} };
  const { before } = await first.transact(subject, (records) => report(records, lease(1), outcome, 2));
  const kept = await first.record(subject);
  expect(kept.entries[stacks[1].state].plan.id).toBe("run-1");
  expect(await first.record(subject)).toBe(kept);
  expect(kept.discovery).toBe(before.record.discovery);
  expect(kept.runs[1]).toBe(before.record.runs[2]);
  expect(kept.entries[stacks[0].state]).toBe(before.record.entries[stacks[0].state]);
  expect(kept).toStrictEqual(fromStored("pull", StoredRecord.parse(JSON.parse(await it.redis.hget(KEY, "json")))));
  expect(kept).toStrictEqual(await second.record(subject));
});

test("a record that was handed out cannot be changed, and one that could not be read again is not stored", async () => {
  const { first } = await twoServers();
  const [record, stamp] = [await first.record(subject), await it.redis.hget(KEY, "stamp")];
  expect(() => (record.runs[0].task.stack.rules.maxDestroy = 9)).toThrow(TypeError);
  const change = (more) => (records) => ({ ...records, record: { ...copyOf(records.record), ...more }, audit: [] });
  await expect(first.transact(subject, change({ added: [1] }))).rejects.toThrow("expected string");
  await first.transact(subject, change({ watchedChecks: undefined }));
  expect(await it.redis.hget(KEY, "stamp")).toBe(stamp);
});

test("isSame agrees with isDeepStrictEqual on JSON", () => {
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(null, 0, "0"),
      fc.array(tie("json"), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom("0", "length", "__proto__"), tie("json"), { maxKeys: 2 }),
    ),
  }));
  const parsed = json.map((value) => JSON.parse(JSON.stringify(value)));
  const agrees = (one, other) => isSame(one, other) === isDeepStrictEqual(one, other) && isSame(one, copyOf(one));
  fc.assert(fc.property(parsed, parsed, agrees), { seed: 1, numRuns: 3000 });
});
