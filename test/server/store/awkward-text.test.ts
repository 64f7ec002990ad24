import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { baseSubject } from "../../../src/domain/subjects/subject.ts";
import { branchTopic, checkTopic } from "../../../src/server/store/watches.ts";
import { ENGINES } from "../../support/databases.mjs";
import { HEAD, sampleStack } from "../../support/samples.ts";
import { allRows } from "../../support/stored.mjs";
import { commandOf, StoredPull } from "./stored-pull.ts";
import { DAY_MS, setting, useTwoServers } from "./two-servers.ts";

/** PostgreSQL compresses what it indexes, so a long text of one letter would prove nothing. */
const noise = (length) => createHash("shake256", { outputLength: length / 2 }).digest("hex");

const TEXTS = Object.entries({
  NUL: "a\0b",
  "lone surrogates": "\ud800a\udfff",
  quotes: `'); drop table records; -- " \\ $1 ? %_`,
  "line ends and emoji": "a\r\nb\u2028 \u{1f680}",
  "10,000 characters": noise(10_000),
  ["__proto__"]: "__proto__",
});

describe.each(ENGINES)("%s", (kind) => {
  const it = useTwoServers(kind);

  test.each(TEXTS)("%s in a stack's name, a check's name or a command come back unchanged", async (_, text) => {
    const id = await it.newRepository();
    const [pull, stack, other] = [new StoredPull(it.first, id), sampleStack(text, 1), it.newStore()];
    await pull.approve([stack]);
    const [run] = await pull.apply();
    const { after } = await it.first.records.transact(
      pull.subject,
      setting({ watchedChecks: { names: [text], unmet: true, since: 0 } }),
    );
    expect(await other.records.record(pull.subject)).toEqual(after.record);
    expect((await other.records.run(pull.subject, run.id)).task.stack).toEqual(stack);
    expect((await other.records.repoRecord(id)).states[stack.state].hold.stackId).toBe(text);
    const watching = (name) => other.watches.watching(id, [checkTopic(HEAD, name)]);
    expect([await watching(text), await watching(text.slice(0, -1))]).toEqual([[pull.subject], []]);

    const { check, lines } = await other.audit.open(id);
    let log = "";
    for await (const { line } of lines) log += check.add(line) && line;
    expect([check.finish(), log.includes(`"stackId":${JSON.stringify(text)}`)]).toEqual([[], true]);

    const command = { ...commandOf(9, "/plan"), author: text, request: { kind: "unlock", stack: text, reason: text } };
    await it.first.inbox.add(pull.subject, command);
    expect(await other.inbox.read(pull.subject)).toEqual([command]);
    const push = { v: 1, after: HEAD, paths: [text] };
    await it.first.pushes.add(pull.subject, push);
    expect(await other.pushes.read(pull.subject)).toMatchObject([push]);
  });

  test.each(TEXTS)("%s after a name that exists, as in a URL, find nothing", async (_, text) => {
    const id = await it.newRepository();
    const pull = new StoredPull(it.first, id);
    const [run] = await pull.open([sampleStack("a", 1)]);
    const { repositories, runHistory, records, runResults } = it.first;
    await repositories.remember({ id, installationId: 1, owner: "acme", name: "Infra" });
    const summary = { id: run.id, kind: "plan", stackId: "a", commit: HEAD, planId: null, startedAt: 0, ending: null };
    await runHistory.save(pull.subject, [summary], DAY_MS);
    await runResults.saveApplyOutputs(id, run.id, { v: 1, stackId: "a", planId: "p", at: 0, outputs: {} }, DAY_MS);
    const found = async (suffix) =>
      [
        await repositories.idOf(`Acme/infra${suffix}`),
        await runHistory.find(id, run.id + suffix),
        await records.run(pull.subject, run.id + suffix),
        await runResults.applyOutputs(id, run.id + suffix),
      ].filter((each) => each !== undefined);
    expect([(await found("")).length, await found(text)]).toEqual([4, []]);
  });

  /** GitHub takes no ref of more than 255 bytes, and git none with a control character. */
  test.each([noise(254), "__proto__", `'";%_ü\u{1f680}`])(
    "the branch %.12s is a subject like any other",
    async (ref) => {
      const repositoryId = await it.newRepository();
      await it.database.sql.deleteFrom("schedule").execute();
      const queued = { kind: "merge-queue", repositoryId, head: HEAD, baseRef: ref, headRef: ref };
      for (const subject of [baseSubject(repositoryId, ref, false), queued]) {
        await it.first.records.transact(subject, setting({ head: { commit: HEAD, branch: ref } }));
        await it.first.schedule.wake(subject);
        expect((await it.second.schedule.takeTurn()).subject).toEqual(subject);
        expect((await it.second.records.record(subject)).head.branch).toBe(ref);
        expect(await it.second.watches.watching(repositoryId, [branchTopic(ref)])).toContainEqual(subject);
      }
      const said = { kind: "commit", ref, commit: HEAD, source: "merge" };
      await it.first.announcements.add(repositoryId, undefined, [said, said]);
      expect(await it.second.announcements.about(repositoryId, undefined, [ref, ref])).toMatchObject([said]);
    },
  );

  test("an id that one database could not index or give back is refused by both, and `__proto__` is an id like any other", async () => {
    const subject = { kind: "pull", repositoryId: await it.newRepository(), number: 1 };
    const before = await allRows(it.database);
    for (const id of ["a\0b", "\ud800", noise(10_000), ""]) {
      const saved = it.first.records.transact(subject, setting({ values: { [id]: "sealed" } }));
      await expect(saved).rejects.toThrow("cannot have the id");
      await expect(it.first.inbox.add(subject, { ...commandOf(1, "/plan"), id })).rejects.toThrow("cannot have the id");
    }
    expect(await allRows(it.database)).toEqual(before);
    await it.first.records.transact(subject, setting({ values: { ["__proto__"]: "sealed" } }));
    expect(Object.entries((await it.second.records.record(subject)).values)).toEqual([["__proto__", "sealed"]]);
  });
});
