import { describe, expect, test } from "vitest";
import { withCommands } from "../../../src/domain/commands/handle-commands.ts";
import { withReceipt } from "../../../src/domain/commands/receipt.ts";
import { ENGINES } from "../../support/databases.mjs";
import { commandOf, StoredPull } from "./stored-pull.ts";
import { useTwoServers } from "./two-servers.ts";

const BODIES = ["/plan", "/apply", "/cancel", "/planlock help", "/unlock a reason"];

describe.each(ENGINES)("%s", (kind) => {
  const it = useTwoServers(kind);

  test("a record stays flat over 300 commands; a redelivered one is not run again, and a late one is run", async () => {
    const pull = new StoredPull(it.first, await it.newRepository());
    const { subject } = pull;
    /** Gives the ids of the commands that a reconcile then answers. */
    const deliver = (...indexes) =>
      it.first.transaction(subject.repositoryId, async ({ inbox, records }) => {
        for (const index of indexes) await inbox.add(subject, commandOf(1000 + index, BODIES[index % BODIES.length]));
        const commands = await inbox.read(subject);
        const { after } = await records.transact(
          subject,
          pull.deciding((record) => withCommands(record, commands)),
        );
        await inbox.remove(
          subject,
          commands.map(({ id }) => id),
        );
        const ids = after.record.commands.filter(({ progress }) => progress.kind === "answering").map(({ id }) => id);
        await records.transact(
          subject,
          pull.deciding((record) => withReceipt(record, { reacted: ids, answered: ids })),
        );
        return ids;
      });
    const sizes = [];
    for (let first = 5; first < 305; first += 10) {
      expect(await deliver(...Array.from({ length: 10 }, (_, index) => first + index))).toHaveLength(10);
      sizes.push(JSON.stringify(await it.database.sql.selectFrom("record_parts").select("json").execute()).length);
    }
    expect(sizes.at(-1) - sizes[0]).toBeLessThan(10);
    expect(await deliver(5, 6, 7, 8, 300, 302, 304, 3, 3)).toEqual(["1003"]);
    expect(await it.database.sql.selectFrom("inbox").selectAll().execute()).toEqual([]);
  });
});
