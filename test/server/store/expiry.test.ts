import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { WorkingData } from "../../../src/server/store/working-data.ts";
import { ENGINES } from "../../support/databases.mjs";
import { until } from "../../support/installation.mjs";
import { CODE } from "../../support/samples.ts";
import { allRows } from "../../support/stored.mjs";
import { NO_CHANGES, stacksNamed, StoredPull } from "./stored-pull.ts";
import { DAY_MS, setting, useTwoServers } from "./two-servers.ts";

const CLOSED = { kind: "closed", stacks: [], warnings: [], reported: true };
const inDays = (days) => Date.now() + days * DAY_MS;

describe.each(ENGINES)("%s", (kind) => {
  const it = useTwoServers(kind);

  async function tablesNaming(text) {
    const rows = Object.entries(await allRows(it.database));
    return rows.flatMap(([table, all]) => (JSON.stringify(all).includes(text) ? table : [])).toSorted();
  }

  test("a record goes 30 days after it ended, with all that hangs on it, unless it is open again or holds a state", async () => {
    const id = await it.newRepository();
    const [closed, reopened, holder] = [1, 2, 3].map((number) => new StoredPull(it.first, id, number));
    for (const pull of [closed, reopened, holder]) await pull.approve(stacksNamed(["a"]));
    await holder.apply();
    for (const { subject } of [closed, reopened, holder])
      await it.first.records.transact(subject, setting({ ending: CLOSED }));
    await it.first.records.transact(reopened.subject, setting({ ending: null }));
    await it.first.inbox.forget(closed.subject, ["1"]);
    await it.first.runResults.saveChanges(closed.subject, "late-plan", NO_CHANGES);
    await it.woken(id);
    const areKept = async () =>
      Promise.all([closed, reopened, holder].map(async (pull) => (await pull.record()).revision !== null));

    await it.second.prune(inDays(29));
    expect(await tablesNaming(`"${id}:pull:1"`)).toEqual([
      "forgotten_commands",
      "plan_changes",
      "record_parts",
      "records",
    ]);
    await it.second.prune(inDays(31));
    expect([await areKept(), await tablesNaming(`"${id}:pull:1"`)]).toEqual([[false, true, true], []]);
    await it.first.records.transact(reopened.subject, setting({}, { states: {} }));
    await it.second.prune(inDays(60));
    expect(await areKept()).toEqual([false, true, true]);
    await it.second.prune(inDays(62));
    expect([await areKept(), await it.first.records.hasRepoRecord(id)]).toEqual([[false, true, false], true]);
  });

  test("a plan's changes last while its record shows the plan", async () => {
    const pull = new StoredPull(it.first, await it.newRepository());
    await pull.approve(stacksNamed(["a", "b"]));
    const entries = Object.entries((await pull.record()).entries);
    const ids = entries.map(([, { plan }]) => plan.id);
    for (const id of ids) await it.first.runResults.saveChanges(pull.subject, id, NO_CHANGES);
    const kept = async () => [...(await it.second.runResults.changes(ids)).keys()];
    await it.first.records.transact(pull.subject, setting({ entries: Object.fromEntries(entries.slice(1)) }));
    expect(await kept()).toEqual(ids.slice(1));
    await it.first.records.transact(pull.subject, setting({ ending: CLOSED }));
    expect(await kept()).toEqual([]);
  });

  test("run history and an apply's outputs are absent once their time is up, and their rows go at the next pruning", async () => {
    const { runHistory, runResults } = it.first;
    const subject = { kind: "pull", repositoryId: await it.newRepository(), number: 1 };
    const outputs = { v: 1, stackId: "a", planId: "p", at: 0, outputs: {} };
    for (const [index, id] of ["expired-run", "older-run", "newer-run"].entries()) {
      const run = { id, kind: "plan", stackId: "a", commit: "c", planId: null, startedAt: index, ending: null };
      await runHistory.save(subject, [run], index * DAY_MS);
      await runResults.saveApplyOutputs(subject.repositoryId, id, outputs, index * DAY_MS);
    }
    const read = (id) =>
      Promise.all([runHistory.find(subject.repositoryId, id), runResults.applyOutputs(subject.repositoryId, id)]);
    expect((await runHistory.of(subject)).map(({ id }) => id)).toEqual(["newer-run", "older-run"]);
    expect(await read("expired-run")).toEqual([undefined, undefined]);
    expect(await runHistory.find(subject.repositoryId + 1, "newer-run")).toBeUndefined();
    expect(await tablesNaming("older-run")).toEqual(["apply_outputs", "run_history"]);
    await it.second.prune(inDays(1.5));
    expect([await tablesNaming("expired-run"), await tablesNaming("older-run")]).toEqual([[], []]);
    expect(await read("newer-run")).toMatchObject([{ pull: 1 }, outputs]);
  });

  test("each state keeps its 50 latest versions", async () => {
    const [id, [a, b]] = [await it.newRepository(), stacksNamed(["a", "b"])];
    const rest = { v: 1, code: CODE, source: null, removed: false, by: null, at: 0, planId: "p", runId: "r" };
    const versionOf = ({ state, id: stackId, path, digest }, pull) => ({ ...rest, state, stackId, path, digest, pull });
    await it.first.transaction(id, async ({ versions }) => {
      await versions.add(id, versionOf(b, 1));
      for (let pull = 1; pull <= 52; pull++) await versions.add(id, versionOf(a, pull));
    });
    const pulls = (versions) => versions.map(({ pull }) => pull);
    expect(pulls(await it.second.versions.of(id, a.state))).toEqual(
      Array.from({ length: 50 }, (_, index) => 52 - index),
    );
    expect(new Set(pulls(await it.second.versions.latest(id)))).toEqual(new Set([1, 52]));
  });

  test("working data that has expired is absent, can be added again, and is pruned however much there is", async () => {
    const data = new WorkingData(it.database);
    await it.database.transaction(async ({ sql }) => {
      const rows = Array.from({ length: 2500 }, (_, name) => ({
        scope: "old",
        name: String(name),
        value: "",
        written_at: 0,
        expires_at: 1,
      }));
      await sql.insertInto("working_data").values(rows).execute();
    });
    await data.set("old", "for ever", "a");
    expect([await data.get("old", "1"), await data.present("old", ["1", "for ever"])]).toEqual([
      undefined,
      ["for ever"],
    ]);
    const added = [];
    for (const name of ["1", "1", "for ever"]) added.push(await data.add("old", name, "b", DAY_MS));
    expect(added).toEqual([true, false, false]);
    await it.second.prune(Date.now());
    const left = it.database.sql.selectFrom("working_data").select("value").where("scope", "=", "old");
    expect(await left.orderBy("value").execute()).toEqual([{ value: "a" }, { value: "b" }]);
  });

  test("a heartbeat counts for one lease", async () => {
    const runs = ["steady", "stopped", "silent"].map((id) => ({ id, phase: "claimed" }));
    await it.first.heartbeats.beat("steady");
    await it.newStore(50).heartbeats.beat("stopped");
    await until("the heartbeat has run out", async () => !(await it.second.heartbeats.alive({ runs })).has("stopped"));
    expect(await it.second.heartbeats.alive({ runs })).toEqual(new Set(["steady"]));
  });

  test("a lock goes to one caller at a time, is given up after a failure, and runs out when its holder is dead", async () => {
    const stores = [it.first, it.second, it.first, it.second];
    const firsts = await Promise.all(stores.map(({ locks }) => locks.once("period", DAY_MS)));
    expect([firsts.filter(Boolean), await it.first.locks.isDone("period")]).toEqual([[true], true]);

    await it.first.locks.once("work", 100);
    const steps = [];
    const work = async () => {
      steps.push("in");
      await sleep(20);
      steps.push("out");
      throw new Error("It failed.");
    };
    await Promise.allSettled(stores.map(({ locks }) => locks.exclusively("work", work)));
    expect([steps, await it.first.locks.isDone("work")]).toEqual([stores.flatMap(() => ["in", "out"]), false]);
  });
});
