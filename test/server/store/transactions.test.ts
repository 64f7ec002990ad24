import { describe, expect, test } from "vitest";
import { allHolds, emptyRepoRecord } from "../../../src/domain/holds/repository-record.ts";
import { ENGINES } from "../../support/databases.mjs";
import { allRows } from "../../support/stored.mjs";
import { stacksNamed, StoredPull } from "./stored-pull.ts";
import { setting, useTwoServers, watchedStore } from "./two-servers.ts";

describe.each(ENGINES)("%s", (kind) => {
  const it = useTwoServers(kind);
  const eitherServer = (index) => (index % 2 === 0 ? it.first : it.second);

  /** The kinds of the repository's audit entries. Its chain has to verify. */
  async function audited(repositoryId) {
    const [{ check, lines }, kinds] = [await it.first.audit.open(repositoryId), []];
    for await (const { line } of lines) kinds.push(check.add(line) && /"kind":"([\w-]+)"/.exec(line)[1]);
    expect(check.faults).toEqual([]);
    return kinds;
  }

  test("a decision, its holds, its audit entries and its wake-ups are stored together, whichever statement fails", async () => {
    const id = await it.newRepository();
    const [pull, other] = [1, 2].map((number) => new StoredPull(it.first, id, number));
    await pull.approve(stacksNamed(["a", "b"]));
    await other.open(stacksNamed(["a"]));
    await it.woken(id);
    const [rows, records] = [await allRows(it.database), await it.first.records.current(pull.subject)];

    let [statements, failAt] = [[], 0];
    const store = watchedStore(it.database, ({ text }) => {
      if (statements.push(text) === failAt) throw new Error("The connection broke.");
    });
    for (;;) {
      [statements, failAt] = [[], failAt + 1];
      const outcome = await store.records.transact(pull.subject, pull.deciding(pull.applyCommand())).catch(String);
      if (typeof outcome !== "string") break;
      expect(outcome).toContain("The connection broke.");
      expect(await allRows(it.database), statements.at(-1)).toEqual(rows);
      // Its cache has seen the writes that were rolled back.
      const cached = [await store.records.record(pull.subject), await store.records.repoRecord(id)];
      expect(cached, statements.at(-1)).toEqual([records.record, records.repoRecord]);
    }
    const written = statements.flatMap((text) => /^insert into "(\w+)"/.exec(text)?.[1] ?? []);
    expect(written).toEqual(expect.arrayContaining(["records", "record_parts", "schedule", "audit_entries"]));
    expect(allHolds(await it.second.records.repoRecord(id))).toHaveLength(2);
    expect((await audited(id)).filter((each) => each === "hold-taken")).toHaveLength(2);
    expect(await it.woken(id)).toEqual(["pull:2"]);
  });

  test("of many claims and starts of one apply at once, on two servers, one worker starts it, once", async () => {
    const id = await it.newRepository();
    const pull = new StoredPull(it.first, id);
    await pull.approve(stacksNamed(["a"]));
    const [run] = await pull.apply();
    const leases = Array.from({ length: 12 }, (_, index) => `lease-${index}`);
    const claims = await Promise.all(leases.map((lease, index) => pull.claim(run, eitherServer(index), lease)));
    const granted = leases.filter((_, index) => claims[index].after.task !== undefined);
    expect(granted).toHaveLength(1);

    // The worker that has it asks again and again, as after answers that were lost.
    const askers = leases.flatMap((lease) => [lease, granted[0], granted[0]]);
    const starts = await Promise.all(
      askers.map((lease, index) => eitherServer(index).records.transact(pull.subject, pull.starting(run, lease))),
    );
    expect(starts.map(({ after }) => after.started)).toEqual(askers.map((lease) => lease === granted[0]));
    expect((await audited(id)).filter((each) => each === "apply-started")).toHaveLength(1);
    expect((await it.newStore().records.repoRecord(id)).states[run.task.stack.state].starts).toBe(1);
  });

  test("of pull requests that ask for one state at once, one gets the hold", async () => {
    const id = await it.newRepository();
    const pulls = [1, 2, 3, 4, 5, 6].map((number) => new StoredPull(eitherServer(number), id, number));
    for (const pull of pulls) await pull.approve(stacksNamed(["a"]));
    const records = await Promise.all(pulls.map((pull) => pull.decide(pull.applyCommand())));
    const accepted = pulls.filter((_, index) => records[index].commands[0].accepted);
    const holds = allHolds(await it.newStore().records.repoRecord(id));
    expect(holds).toHaveLength(1);
    expect(accepted.map(({ subject }) => subject.number)).toEqual([holds[0].hold.pull]);
    expect((await audited(id)).filter((each) => each === "hold-taken")).toHaveLength(1);
  });

  test("nothing is decided until the holds are known, and the first server's account of them stands", async () => {
    const subject = { kind: "pull", repositoryId: 999, number: 1 };
    await expect(it.first.records.transact(subject, setting({ added: ["a"] }))).rejects.toThrow("rebuilt from GitHub");
    await it.first.records.adoptRepoRecord(999, emptyRepoRecord(5));
    await it.second.records.adoptRepoRecord(999, emptyRepoRecord(6));
    expect((await it.second.records.current(subject)).repoRecord).toEqual(emptyRepoRecord(5));
  });

  test("a change to one run that also changes something else is refused, not cut short", async () => {
    const pull = new StoredPull(it.first, await it.newRepository());
    const [run, other] = await pull.open(stacksNamed(["a", "b"]));
    const before = await allRows(it.database);
    for (const transition of [
      setting({ added: ["c"] }),
      setting({ runs: [run, { ...other, cancelled: true }] }),
      setting({}, { waits: { 1: [2] } }),
      (records) => ({ ...records, audit: [{ v: 1, at: 0, kind: "planned", pull: 1, head: null }] }),
    ])
      await expect(it.first.records.transactRun(pull.subject, run, transition)).rejects.toThrow("also changed");
    expect(await allRows(it.database)).toEqual(before);
  });
});
