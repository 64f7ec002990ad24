import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { copyOf, isSame } from "../../../src/domain/collections/json.ts";
import { emptyRepoRecord } from "../../../src/domain/holds/repository-record.ts";
import { entryOf } from "../../../src/domain/plans/entry.ts";
import { emptyRecord } from "../../../src/domain/pulls/pull-request-record.ts";
import { ENGINES } from "../../support/databases.mjs";
import { samplePlan } from "../../support/samples.ts";
import { allRows } from "../../support/stored.mjs";
import { commandOf, stacksNamed, StoredPull } from "./stored-pull.ts";
import { setting, useTwoServers } from "./two-servers.ts";

const STACKS = stacksNamed(["a", "b", "c", "d", "e"]);

function runOf(index, attempt) {
  const stack = STACKS[index];
  const given = { first: `hash-${index}`, second: "hash-0" };
  const task = { kind: "plan", stack, binding: samplePlan(stack, {}).binding, starts: 0, preview: false, given };
  const waiting = { phase: "queued", lease: null, setback: null, notBefore: 0, silentSince: null, cancelled: false };
  return { id: `run-${index}`, task, attempt, ...waiting };
}

/** By field: the name and the value of an item, from which one it is and a number that varies it. */
const ITEMS = {
  runs: (index, n) => [`run-${index}`, runOf(index, n)],
  commands: (index, n) => [
    String(index),
    { ...commandOf(index, "/plan", n), progress: { kind: "pending" }, accepted: false, reacted: false },
  ],
  entries: (index, n) => [STACKS[index].state, { ...entryOf({ entries: {} }, ""), appliedPlanId: String(n) }],
  values: (index, n) => [`hash-${index}`, String(n)],
  states: (index, n) => [STACKS[index].state, { generation: n, starts: 0, hold: null, unlockedFrom: null }],
};

const [which, small] = [fc.nat(STACKS.length - 1), fc.nat(2)];
const field = fc.constantFrom(...Object.keys(ITEMS));
const edit = fc.oneof(
  { weight: 4, arbitrary: fc.record({ kind: fc.constant("insert"), field, index: which, n: small, at: which }) },
  fc.record({ kind: fc.constantFrom("replace", "remove", "reverse", "clear"), field, index: which, n: small }),
  fc.record({ kind: fc.constant("optional"), n: fc.option(small, { nil: undefined, freq: 2 }) }),
);
const change = fc.oneof(
  fc.record({ edits: fc.array(edit, { minLength: 1, maxLength: 5 }) }),
  fc.record({ run: which, attempt: fc.option(fc.nat(9), { freq: 3 }) }),
);
const server = fc.nat(1);
const step = fc.record({
  server,
  changes: fc.array(change, { minLength: 1, maxLength: 3 }),
  rollsBack: fc.constantFrom(false, false, true),
  // A read brings a cache up to date, so most steps go without.
  readers: fc.subarray([0, 1]),
});

function edited(records, { kind, field: name, index, n, at }) {
  if (kind === "optional") return { ...records, record: { ...records.record, forgottenCommands: n } };
  const owner = name === "states" ? "repoRecord" : "record";
  const whole = records[owner][name];
  const items = Array.isArray(whole) ? whole.map((item) => [item.id, item]) : Object.entries(whole);
  const item = ITEMS[name](index, n);
  const others = items.filter(([id]) => id !== item[0]);
  const after = {
    insert: others.toSpliced(at, 0, item),
    replace: items.map((each) => (each[0] === item[0] ? item : each)),
    remove: others,
    reverse: items.toReversed(),
    clear: [],
  }[kind];
  const value = Array.isArray(whole) ? after.map(([, each]) => each) : Object.fromEntries(after);
  return { ...records, [owner]: { ...records[owner], [name]: value } };
}

function withAttempt(record, id, attempt) {
  const runs = record.runs.flatMap((run) => (run.id !== id ? run : attempt === null ? [] : { ...run, attempt }));
  return { ...record, runs };
}

/** With each map as a list, so that its order counts. */
function ordered({ record, repoRecord }) {
  const maps = [record.entries, record.values, repoRecord.states].map(Object.keys);
  return JSON.parse(JSON.stringify({ record, repoRecord, maps }));
}

/** Makes the change in the store, and gives what the records should then be. */
async function made({ records }, subject, model, { edits, run: index, attempt }) {
  if (edits === undefined) {
    const run = model.record.runs[index % model.record.runs.length];
    if (run === undefined) return model;
    await records.transactRun(subject, run, (some) => ({
      ...some,
      record: withAttempt(some.record, run.id, attempt),
      audit: [],
    }));
    return { ...model, record: withAttempt(model.record, run.id, attempt) };
  }
  const { before, after } = await records.transact(subject, (all) => ({ ...edits.reduce(edited, all), audit: [] }));
  expect(ordered(before)).toEqual(ordered(model));
  const wanted = edits.reduce(edited, model);
  // A record that differs only in the order of a map's keys is the same record, and is not written.
  const latest = (name) => (isSame(model[name], wanted[name]) ? model : wanted)[name];
  const next = { record: latest("record"), repoRecord: latest("repoRecord") };
  expect(ordered(after)).toEqual(ordered(next));
  return JSON.parse(JSON.stringify(next));
}

describe.each(ENGINES)("%s", (kind) => {
  const it = useTwoServers(kind);

  test("any changes through two servers' caches, some rolled back, read back exactly and in order", async () => {
    const holds = async (steps) => {
      const subject = { kind: "pull", repositoryId: await it.newRepository(), number: 1 };
      const stores = [it.first, it.second];
      let model = { record: emptyRecord(), repoRecord: emptyRepoRecord(0) };
      const check = async (store) => expect(ordered(await store.records.current(subject))).toEqual(ordered(model));
      for (const { server: index, changes, rollsBack, readers } of steps) {
        const rollback = new Error("Rolled back.");
        const saved = stores[index].transaction(subject.repositoryId, async (inside) => {
          let next = model;
          for (const each of changes) next = await made(inside, subject, next, each);
          if (rollsBack) throw rollback;
          return next;
        });
        model = await saved.catch((error) => (error === rollback ? model : Promise.reject(error)));
        for (const reader of readers) await check(stores[reader]);
      }
      for (const store of [...stores, it.newStore()]) await check(store);
    };
    await fc.assert(fc.asyncProperty(fc.array(step, { minLength: 8, maxLength: 16 }), holds), { seed: 1, numRuns: 25 });
  });

  test("a reader never sees half of a write, on the writer's server or another", async () => {
    const subject = { kind: "pull", repositoryId: await it.newRepository(), number: 1 };
    const runsAt = (attempt) => STACKS.map((_, index) => runOf(index, attempt));
    let isWriting = true;
    const write = async (store) => {
      for (let count = 0; count < 25; count++) {
        const next = (records) => setting({ runs: runsAt((records.record.runs[0]?.attempt ?? 0) + 1) })(records);
        await store.records.transact(subject, next);
      }
    };
    const read = async (store) => {
      const seen = [];
      while (isWriting) seen.push((await store.records.record(subject)).runs.map(({ attempt }) => attempt));
      return seen;
    };
    const readers = [it.first, it.second].map(read);
    await Promise.all([it.first, it.second].map(write)).finally(() => (isWriting = false));
    for (const seen of await Promise.all(readers)) {
      expect(seen.filter((attempts) => new Set(attempts).size > 1)).toEqual([]);
      const order = seen.map(([attempt = 0]) => attempt);
      expect(order).toEqual(order.toSorted((a, b) => a - b));
      expect(new Set(order).size).toBeGreaterThan(2);
    }
    expect((await it.first.records.record(subject)).runs).toEqual(runsAt(50));
  });

  test("what is handed out is frozen, and stays the same object while it is unchanged", async () => {
    const pull = new StoredPull(it.first, await it.newRepository());
    const [run] = await pull.open(STACKS);
    const before = await pull.record();
    expect(() => (before.runs[0].task.stack.rules.maxDestroy = 9)).toThrow(TypeError);
    await it.first.records.transact(pull.subject, setting({ ...copyOf(before), watchedChecks: undefined }));
    expect(await pull.record()).toBe(before);
    await pull.claim(run, it.second);
    const after = await pull.record();
    expect(after.runs[0].phase).toBe("claimed");
    expect(after.discovery).toBe(before.discovery);
    expect(after.runs[1]).toBe(before.runs[1]);
  });

  test("a record that could not be read again is not stored", async () => {
    const subject = { kind: "pull", repositoryId: await it.newRepository(), number: 1 };
    const before = await allRows(it.database);
    for (const [fields, reason] of [
      [{ added: [1] }, "expected string"],
      [{ outdatedSince: NaN, runs: [{ ...runOf(0, 1), notBefore: NaN }] }, "expected number"],
      [{ runs: [runOf(0, 1), runOf(0, 2)] }, "two runs with the id run-0"],
      [{ entries: { "not a state": ITEMS.entries(0, 0)[1] } }, 'cannot have the id "not a state"'],
      [{ checks: { [STACKS[0].state]: {} } }, "has a field checks"],
    ])
      await expect(it.first.records.transact(subject, setting(fields))).rejects.toThrow(reason);
    expect(await allRows(it.database)).toEqual(before);
  });

  test.each([
    ["a field", { field: "budgets", name: "", json: "{}" }],
    ["a field with the name of a built-in", { field: "constructor", name: "", json: "{}" }],
    ["a kind of run", { field: "runs", name: "new", json: JSON.stringify({ ...runOf(0, 1), task: { kind: "cost" } }) }],
  ])("%s from a newer release stops the work, and is left as it is", async (_, part) => {
    const pull = new StoredPull(it.first, await it.newRepository());
    await pull.open(STACKS);
    const [{ sql }, record] = [it.database, `${pull.subject.repositoryId}:pull:1`];
    await sql
      .insertInto("record_parts")
      .values({ record, position: 99, stamp: "newer", ...part })
      .execute();
    await sql.updateTable("records").set({ stamp: "newer" }).where("key", "=", record).execute();
    const before = await allRows(it.database);
    await expect(pull.decide()).rejects.toThrow("If a newer release wrote it, upgrade.");
    await expect(it.second.records.record(pull.subject)).rejects.toThrow("If a newer release wrote it, upgrade.");
    expect(await allRows(it.database)).toEqual(before);
  });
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
