import { describe, expect, test } from "vitest";
import { driftSubject } from "../../../src/domain/subjects/subject.ts";
import { branchTopic, checkTopic } from "../../../src/server/store/watches.ts";
import { ENGINES } from "../../support/databases.mjs";
import { BASE, HEAD, sampleStack } from "../../support/samples.ts";
import { StoredPull } from "./stored-pull.ts";
import { setting, useTwoServers } from "./two-servers.ts";

const [A, B] = [sampleStack("a", 1), sampleStack("b", 2)];
const CLOSED = { kind: "closed", stacks: [], warnings: [], reported: true };

function heldBy(pull, stackId) {
  const hold = pull && { pull, stackId, status: "held", takenAt: 0, apply: null };
  return { generation: 0, starts: 0, hold, unlockedFrom: null };
}

describe.each(ENGINES)("%s", (kind) => {
  const it = useTwoServers(kind);

  /** #1 has `a`, #2 its state under another name, #3 its name with another state, and #4 has `b`, onto `release`. */
  async function repository() {
    const id = await it.newRepository();
    const stacks = [A, sampleStack("renamed", 1), sampleStack("a", 3), B];
    const pulls = stacks.map(
      (_, index) => new StoredPull(it.first, id, index + 1, index === 3 && { baseRef: "release" }),
    );
    for (const [index, pull] of pulls.entries()) await pull.open([stacks[index]]);
    return {
      id,
      set: (number, fields) => it.first.records.transact(pulls[number - 1].subject, setting(fields)),
      wokenBy: async (repoFields, subject = driftSubject(id)) => {
        await it.second.records.transact(subject, setting({}, repoFields));
        return it.woken(id);
      },
      watching: async (...topics) =>
        (await it.second.watches.watching(id, topics[0] && topics)).map(({ number }) => number).toSorted(),
    };
  }

  test("a hold wakes those with its state or its name, but not its taker nor another repository", async () => {
    const [{ id, wokenBy }, other] = [await repository(), await repository()];
    const states = { [A.state]: heldBy(1, "a") };
    expect(await wokenBy({ states }, { kind: "pull", repositoryId: id, number: 1 })).toEqual(["pull:2", "pull:3"]);
    expect([await wokenBy({ states }), await it.woken(other.id)]).toEqual([[], []]);
    expect(await wokenBy({ states: { [A.state]: heldBy(null) } })).toEqual(["pull:1", "pull:2", "pull:3"]);
  });

  test("a freeze wakes every open subject, and a closed holder is woken only about its hold", async () => {
    const { set, wokenBy } = await repository();
    await wokenBy({ states: { [B.state]: heldBy(4, "b") } });
    await set(4, { ending: CLOSED });
    const freezes = [{ name: "f", stacks: [], when: { kind: "dated", from: 0, until: null } }];
    expect(await wokenBy({ freezes })).toEqual(["pull:1", "pull:2", "pull:3"]);
    expect(await wokenBy({ waits: { 4: [1] } })).toEqual(["pull:4"]);
    expect(await wokenBy({ states: { [B.state]: heldBy(null) } })).toEqual(["pull:4"]);
  });

  test("what a subject watches follows its base, its head, its checks, its end and its reopening", async () => {
    const { set, watching } = await repository();
    expect([await watching(branchTopic("main")), await watching(branchTopic("release"))]).toEqual([[1, 2, 3], [4]]);
    await set(1, { watchedChecks: { names: ["Lint"], unmet: true, since: 0 } });
    expect(await watching(checkTopic(HEAD, "LINT"))).toEqual([1]);
    await set(1, { revision: { serial: 2, head: BASE, baseRef: "release" } });
    expect([await watching(checkTopic(HEAD, "lint")), await watching(checkTopic(BASE, "lint"))]).toEqual([[], [1]]);
    expect(await watching(branchTopic("release"), checkTopic(BASE, "lint"))).toEqual([1, 4]);
    await set(1, { ending: CLOSED });
    expect([await watching(), await watching(checkTopic(BASE, "lint"))]).toEqual([[2, 3, 4], []]);
    await set(1, { ending: null });
    expect([await watching(), await watching(checkTopic(BASE, "lint"))]).toEqual([[1, 2, 3, 4], [1]]);
  });

  test("runs count as waiting only while their subject is on the schedule", async () => {
    const { id, wokenBy } = await repository();
    await wokenBy({ states: { [A.state]: heldBy(1, '"hold":null'), [B.state]: heldBy(null) } });
    await it.first.schedule.makeDue([{ kind: "pull", repositoryId: id, number: 4 }], 60_000);
    const runs = (await it.second.activity.runs(0)).filter(({ subject }) => subject.repositoryId === id);
    expect(runs).toMatchObject([{ stackId: "b", phase: "queued", subject: { number: 4 } }]);
    expect(await it.second.activity.holdStatuses()).toEqual(["held"]);
  });
});
