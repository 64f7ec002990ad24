import { describe, expect, test } from "vitest";
import { ENGINES } from "../../support/databases.mjs";
import { stacksNamed, StoredPull } from "./stored-pull.ts";
import { setting, useTwoServers, watchedStore } from "./two-servers.ts";

describe.each(ENGINES)("%s", (kind) => {
  const it = useTwoServers(kind);
  const statements = [];
  const newStore = () => watchedStore(it.database, (statement) => statements.push(statement));

  /** Each statement that `work` runs, with the number of rows that it gives or changes. */
  async function costOf(work) {
    statements.length = 0;
    await work();
    return statements.splice(0);
  }

  async function partsOf(repositoryId) {
    const parts = it.database.sql.selectFrom("record_parts").select(["field", "name", "stamp"]);
    return (await parts.where("record", "like", `${repositoryId}:%`).execute()).map(Object.values).map(String);
  }

  /** The rows of the repository's records that `work` writes or removes. */
  async function changedBy(repositoryId, work) {
    const before = new Set(await partsOf(repositoryId));
    await work();
    const after = new Set(await partsOf(repositoryId));
    const changed = [...before, ...after].filter((part) => before.has(part) !== after.has(part));
    return [...new Set(changed.map((part) => part.split(",", 2).join(" ")))].toSorted((a, b) => a.localeCompare(b));
  }

  async function costsAmong(count) {
    const id = await it.newRepository();
    const pull = new StoredPull(newStore(), id);
    const stacks = stacksNamed(Array.from({ length: count }, (_, index) => `stack-${index}`));
    const entry = { generation: 0, starts: 0, hold: null, unlockedFrom: null };
    const states = Object.fromEntries(stacks.map(({ state }) => [state, entry]));
    await pull.store.records.transact(pull.subject, setting({}, { states }));
    const runs = await pull.open(stacks);
    expect(runs).toHaveLength(count);
    const [, run, , other] = runs;
    const costs: any = {};

    const claimed = await changedBy(id, async () => (costs.claim = await costOf(() => pull.claim(run))));
    expect(claimed).toEqual([`runs ${run.id}`]);
    const reported = await changedBy(id, async () => (costs.result = await costOf(() => pull.reportPlan(run))));
    expect(reported).toEqual([`entries ${run.task.stack.state}`, `runs ${run.id}`]);

    const cold = newStore();
    costs.coldClaim = await costOf(async () => {
      await cold.records.aroundRun(pull.subject, await cold.records.run(pull.subject, other.id));
      expect((await pull.claim(other, cold)).after.task).toEqual(other.task);
    });
    // The first server fetches only the row that the other wrote.
    costs.catchUp = (await costOf(() => pull.record())).filter(({ text }) => text.includes('"json"'));
    await pull.decide();
    costs.idle = await costOf(() => pull.decide());
    return costs;
  }

  test("a claim and a plan's result touch their own rows, with the same statements at 500 stacks as at 5", async () => {
    const [few, many] = [await costsAmong(5), await costsAmong(500)];
    expect(many).toEqual(few);
    expect(Math.max(...many.coldClaim.map(({ rows }) => rows))).toBeLessThanOrEqual(3);
    expect(many.catchUp.map(({ rows }) => rows)).toEqual([1]);
    expect(many.idle.filter(({ text }) => !text.startsWith("select"))).toEqual([]);
  });
});
