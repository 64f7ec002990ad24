import { beforeEach, describe, expect, test } from "vitest";
import { ENGINES } from "../../support/databases.mjs";
import { until } from "../../support/installation.mjs";
import { useTwoServers } from "./two-servers.ts";

const HOUR_MS = 3_600_000;
const pull = (number) => ({ kind: "pull", repositoryId: 1, number });

describe.each(ENGINES)("%s", (kind) => {
  const it = useTwoServers(kind);
  beforeEach(() => it.database.sql.deleteFrom("schedule").execute());
  const rows = () => it.database.sql.selectFrom("schedule").selectAll().orderBy("subject").execute();

  /** Reconciles in no time until nothing is due. Gives the pull requests' numbers in their order. */
  async function drained({ schedule }) {
    const numbers = [];
    for (let turn; (turn = await schedule.takeTurn()); await schedule.endTurn(turn, undefined))
      numbers.push(turn.subject.number);
    return numbers;
  }

  test("the subject that has been due for longest goes first, and a later wake-up never postpones one", async () => {
    const { schedule } = it.first;
    await schedule.makeDue([pull(1)], -1000);
    await schedule.makeDue([pull(2), pull(2)], -2000.5);
    await schedule.makeDue([pull(1), pull(2), pull(3), pull(4)], HOUR_MS);
    await schedule.wake(pull(3));
    expect(await drained(it.second)).toEqual([2, 1, 3]);
  });

  test("each subject goes to one server, however many ask at once", async () => {
    const numbers = Array.from({ length: 40 }, (_, index) => index);
    await it.first.schedule.makeDue(numbers.map(pull));
    const taken = await Promise.all([it.first, it.second, it.first, it.second].map(drained));
    expect(taken.flat().toSorted((a, b) => a - b)).toEqual(numbers);
  });

  test("wake-ups during a reconcile lead to one more, which begins only after it", async () => {
    const [first, second] = [it.first.schedule, it.second.schedule];
    await first.wake(pull(1));
    const turn = await first.takeTurn();
    for (const schedule of [first, second, second]) await schedule.wake(pull(1));
    expect([await second.takeTurn(), await second.isReconciling(pull(1))]).toEqual([undefined, true]);
    await first.endTurn(turn, Date.now() + HOUR_MS);
    expect(await second.isReconciling(pull(1))).toBe(false);
    expect(await drained(it.second)).toEqual([1]);
  });

  test("a reconcile's own time for the next is kept, and no wake-up cuts its pause short", async () => {
    const { schedule } = it.first;
    await schedule.makeDue([pull(1), pull(2)]);
    const [timed, paused, nextAt] = [await schedule.takeTurn(), await schedule.takeTurn(), Date.now() + HOUR_MS];
    await schedule.endTurn(timed, nextAt - 0.5);
    await schedule.endTurn(paused, undefined, HOUR_MS);
    await schedule.prune();
    await schedule.wake(paused.subject);
    expect(await drained(it.second)).toEqual([]);
    expect((await rows()).map((row) => row.due_at)).toContain(nextAt);
  });

  test("a dead server's subject goes to another when its lease runs out, and its late end takes nothing away", async () => {
    const [dying, living] = [it.newStore(100).schedule, it.second.schedule];
    await dying.wake(pull(1));
    const lost = await dying.takeTurn();
    const turn = await until("the lease has run out", () => living.takeTurn());
    expect(turn.subject).toEqual(pull(1));

    const leased = (await rows())[0];
    await dying.renewTurns([lost]);
    await dying.endTurn(lost, undefined);
    expect((await rows())[0]).toMatchObject({ lease: turn.lease, free_at: leased.free_at });
    await living.endTurn(turn, undefined);
    // What the late server wrote to GitHub may be older than what its successor did.
    expect(await drained(it.second)).toEqual([1]);
  });

  test("a lease that is renewed stays with its server", async () => {
    await it.first.schedule.wake(pull(1));
    const turn = await it.newStore(0).schedule.takeTurn();
    await it.first.schedule.renewTurns([turn]);
    expect(await it.second.schedule.takeTurn()).toBeUndefined();
  });

  test("pruning removes only the rows of subjects that are at rest", async () => {
    const { schedule } = it.first;
    await schedule.wake(pull(1));
    await drained(it.first);
    await schedule.wake(pull(2));
    await schedule.takeTurn();
    await schedule.wake(pull(3), HOUR_MS);
    await it.first.prune(Date.now());
    expect((await rows()).map(({ subject }) => subject)).toEqual(["1:pull:2", "1:pull:3"]);
  });

  test("a webhook's wake-up drops what was read of GitHub, even if that is saved later; a change of records does not", async () => {
    const { schedule, recentReads } = it.first;
    const reads = { mark: await recentReads.begin(pull(1), HOUR_MS), lists: { checks: new Map([["a", new Map()]]) } };
    await recentReads.save(pull(1), reads);
    await schedule.makeDue([pull(1)]);
    expect(await it.second.recentReads.read(pull(1))).toEqual(reads);
    await it.second.schedule.wake(pull(1));
    await recentReads.save(pull(1), reads);
    expect(await recentReads.read(pull(1))).toBeUndefined();
    await recentReads.begin(pull(1), HOUR_MS);
    await recentReads.save(pull(1), reads);
    expect(await recentReads.read(pull(1))).toBeUndefined();
  });
});

describe("while a transaction is open on PostgreSQL", () => {
  const it = useTwoServers("postgres");

  test("its subject waits for the commit, and holds up neither the other subjects nor pruning", async () => {
    const { schedule } = it.second;
    await schedule.wake(pull(3));
    await schedule.endTurn(await schedule.takeTurn(), undefined);
    await schedule.makeDue([pull(1)], -2000);
    await schedule.makeDue([pull(2)], -1000);
    await it.first.transaction(1, async (inside) => {
      await inside.schedule.makeDue([pull(1), pull(3)]);
      await it.second.prune(Date.now());
      expect([(await schedule.takeTurn()).subject, await schedule.takeTurn()]).toEqual([pull(2), undefined]);
    });
    expect([(await schedule.takeTurn()).subject, (await schedule.takeTurn()).subject]).toEqual([pull(1), pull(3)]);
  });
});
