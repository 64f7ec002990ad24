import { expect, test } from "vitest";
import { withCommands } from "../../../src/domain/commands/handle-commands.ts";
import { withReceipt } from "../../../src/domain/commands/receipt.ts";
import { parseCommand } from "../../../src/domain/commands/syntax.ts";
import { emptyRepoRecord } from "../../../src/domain/holds/repository-record.ts";
import { decide } from "../../../src/domain/pulls/decide.ts";
import { openStore } from "../../../src/server/store/store.ts";
import { NEW, useRedis } from "../../protocol/audit/archive.ts";
import { sampleContext } from "../../support/samples.ts";

const it = useRedis();
const { facts } = sampleContext([], []);
const subject = { kind: "pull", repositoryId: 7, number: facts.number };
const heartbeats = { alive: new Set(), leaseMs: 1000 };
const BODIES = ["/plan", "/apply", "/cancel", "/planlock help", "/unlock a reason"];

function command(index) {
  const commentId = 1000 + index;
  const request = parseCommand(BODIES[index % BODIES.length]);
  return { v: 1, id: String(commentId), commentId, author: "author", at: commentId * 1000, request };
}

test("a record stays flat over 300 commands; a redelivered one is not run again, and a late one is run", async () => {
  const { records, inbox } = openStore(it.redis, [NEW], 1000);
  await records.adoptRepoRecord(7, emptyRepoRecord(0));
  const advance = (change, writes?) =>
    records.transact(subject, (all) => decide({ ...all, record: change(all.record), facts, heartbeats }, 0), writes);
  /** Gives the ids of the commands that a pass then answers. */
  const deliver = async (...indexes) => {
    for (const index of indexes) await inbox.add(subject, command(index));
    const commands = await inbox.read(subject);
    const { after } = await advance(
      (record) => withCommands(record, commands),
      () => inbox.removal(subject, commands),
    );
    const ids = after.record.commands.filter(({ progress }) => progress.kind === "answering").map(({ id }) => id);
    await advance((record) => withReceipt(record, { reacted: ids, answered: ids }));
    return ids;
  };
  const sizes = [];
  for (let first = 5; first < 305; first += 10) {
    expect(await deliver(...Array.from({ length: 10 }, (_, index) => first + index))).toHaveLength(10);
    sizes.push(await it.redis.hstrlen(`planlock:docket:7:pull:${facts.number}`, "json"));
  }
  expect(sizes.at(-1) - sizes[0]).toBeLessThan(10);
  expect(await deliver(5, 6, 7, 8, 300, 302, 304, 3)).toEqual(["1003"]);
  expect(await it.redis.exists(`planlock:inbox:7:pull:${facts.number}`)).toBe(0);
});
