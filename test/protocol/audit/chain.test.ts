import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sql } from "kysely";
import { describe, expect, test } from "vitest";
import { parseTime } from "../../../src/cli/shared/audit-filters.ts";
import { emptyRepoRecord } from "../../../src/domain/holds/repository-record.ts";
import { ChainKeys, ORIGIN, sha256 } from "../../../src/protocol/audit/chain.ts";
import { checkFile } from "../../../src/protocol/audit/export-file.ts";
import { releaseFreePages } from "../../../src/server/database/free-pages.ts";
import { AuditLog } from "../../../src/server/store/audit-log.ts";
import { openStore } from "../../../src/server/store/store.ts";
import { ENGINES } from "../../support/databases.mjs";
import { allRows } from "../../support/stored.mjs";
import { event, NEW, OLD, useLog } from "./archive.ts";

const events = (from, to) =>
  Array.from({ length: to - from + 1 }, (_, index) => event("planned", { at: from + index, actor: "zoë" }));

describe.each(ENGINES)("on the %s database", (engine) => {
  const it = useLog(engine);
  const logWith = (...keys) => new AuditLog(it.database, new ChainKeys(keys));

  async function verify(...keys) {
    const { check, lines } = await logWith(...keys).open(7);
    for await (const { line } of lines) check.add(line);
    return { faults: check.finish().map(({ summary }) => summary), entries: check.entries, head: check.head };
  }

  async function verifyFile(content, noted?) {
    const file = join(it.directory, "audit.jsonl");
    await writeFile(file, content);
    const checked = await checkFile(new ChainKeys([OLD]), file, noted);
    return checked.ok ? checked.value.finish().map(({ line, summary }) => `${line}: ${summary}`) : checked.problems;
  }

  const exported = async () => [await it.head(), ...(await it.lines())].join("\n");
  const edit = (line) => line.replace("zoë", "eve");
  const after = (line) => ({ seq: JSON.parse(line).seq, hash: sha256(line) });
  const forged = (line) => new ChainKeys([NEW]).entryLine(7, after(line), event("approved"));

  test.each([
    ["an edit", (l) => l.with(2, edit(l[2])), "4: Entry 3, after entry 2, was altered"],
    ["an edit of the last", (l) => l.with(4, edit(l[4])), "6: Entry 5, after entry 4, was altered"],
    [
      "a repeated field",
      (l) => l.with(2, l[2].replace(/}$/, ',"actor":"eve"}')),
      "4: Entry 3, after entry 2, was altered",
    ],
    ["a removal", (l) => l.toSpliced(2, 1), "4: Entry 3 is missing after entry 2."],
    ["a removal from the start", (l) => l.slice(2), "2: Entries 1 to 2 are missing at the start."],
    ["a removal from the end", (l) => l.slice(0, 4), "5: Entry 5 is missing at the end."],
    ["a removal of all", () => [], "1: Entries 1 to 5 are missing at the end."],
    ["a swap", (l) => [l[0], l[2], l[1], l[3], l[4]], "3: Entry 2 is missing after entry 1."],
    ["a copy", (l) => l.toSpliced(3, 0, l[0]), "5: Entry 1 is repeated or out of order: it stands after entry 3."],
    ["junk", (l) => l.toSpliced(1, 0, "{}"), "3: What stands after entry 1 is not an audit entry."],
    ["an insertion under another key", (l) => l.toSpliced(2, 0, forged(l[1])), "5: Entry 3 is repeated"],
    ["a replacement under another key", (l) => l.with(2, forged(l[1])), "5: Entry 4 does not follow from entry 3"],
    ["a last entry under another key", (l) => l.with(4, forged(l[3])), "6: Entry 5 is not the last entry"],
    ["an addition under another key", (l) => [...l, forged(l[4])], "7: Entry 6 is past the end"],
    [
      "another repository's entry",
      (l) => l.with(0, new ChainKeys([OLD]).entryLine(8, ORIGIN, event("planned"))),
      "2: Entry 1, at the start, is from another repository's log.",
    ],
  ])("%s fails, live and exported, and later entries do not hide it", async (_, tamper, fault) => {
    await logWith(OLD).append(7, events(1, 5));
    await it.rewrite(tamper(await it.lines()));
    expect((await verifyFile(await exported()))[0]).toContain(fault);
    expect((await verify(OLD)).faults[0]).toContain(fault.slice(3));
    await logWith(OLD).append(7, events(6, 6));
    await logWith(OLD).trim(7, 0);
    expect((await verify(OLD)).faults).not.toEqual([]);
  });

  test.each([
    ["removed", () => it.database.sql.deleteFrom("audit_heads").execute(), "head is missing"],
    ["moved back", async () => it.setHead((await it.head()).replace('"seq":3', '"seq":2')), "altered"],
    [
      "made to say that retention took the start",
      async () => {
        const [head, lines] = [JSON.parse(await it.head()), await it.lines()];
        await it.rewrite(lines.slice(1));
        await it.setHead(JSON.stringify({ ...head, trimmed: after(lines[0]) }));
      },
      "altered",
    ],
    ["another repository's", async () => it.setHead(await it.head(8)), "another repository"],
  ])("a head that is %s fails, and the log goes on with a mark until that has expired", async (_, tamper, fault) => {
    const log = logWith(OLD);
    for (const id of [7, 8]) await log.append(id, events(1, 3));
    await tamper();
    await log.trim(7, 3);
    expect((await verify(OLD)).faults).toEqual([expect.stringContaining(fault)]);
    await log.append(7, events(4, 5));
    expect((await verify(OLD)).faults).toEqual([expect.stringContaining("Before entry 4, a server found the head")]);
    await log.trim(7, 5);
    expect(await verify(OLD)).toMatchObject({ faults: [], entries: 1 });
  });

  test("an export verifies however it was saved, and other files are refused", async () => {
    await logWith(OLD).append(7, events(1, 3));
    const text = `\uFEFF${(await exported()).replaceAll("\n", "\r\n")}\r\n\r\n`;
    expect(await verifyFile(text)).toEqual([]);
    expect(await verifyFile(Buffer.from(text, "utf16le"))).toEqual([]);
    expect(await verifyFile((await it.lines()).join("\n"))).toEqual([
      expect.stringContaining("does not begin with a head"),
    ]);
    expect(await verifyFile("\n")).toMatchObject([{ summary: expect.stringContaining("is empty") }]);
  });

  test("only a noted head shows a rollback or a wipe", async () => {
    const log = logWith(OLD);
    await log.append(7, events(1, 2));
    const earlier = await exported();
    await log.append(7, events(3, 3));
    const noted = (await verify(OLD)).head.last;
    await log.append(7, events(4, 5));
    expect(await verifyFile(await exported(), noted)).toEqual([]);
    expect(await verifyFile(earlier)).toEqual([]);
    expect(await verifyFile(earlier, noted)).toEqual([expect.stringContaining("lacks the noted head, entry 3")]);
    await log.trim(7, 4);
    expect(await verifyFile(await exported(), noted)).toEqual([]);
    await log.trim(7, 5);
    expect(await verifyFile(await exported(), noted)).toEqual([
      expect.stringContaining("Retention has removed entry 3"),
    ]);
    await it.empty();
    await log.append(7, events(11, 15));
    expect(await verifyFile(await exported(), noted)).toEqual([expect.stringContaining("lacks the noted head")]);
  });

  test("servers in the middle of a rotation write one chain while it is trimmed, each event with its transaction", async () => {
    const stores = [
      [OLD, NEW],
      [NEW, OLD],
    ].map((keys) => openStore(it.database, keys, 1000));
    await stores[0].records.adoptRepoRecord(7, emptyRepoRecord(0));
    await stores[0].audit.append(7, events(1, 5));
    const subject = (number) => ({ kind: "pull", repositoryId: 7, number });
    const add = (index) =>
      stores[index % 2].records.transact(subject(1 + (index % 5)), ({ record, repoRecord }) => ({
        record: { ...record, added: [...record.added, String(index)] },
        repoRecord,
        audit: [event("command-accepted", { detail: String(index) })],
      }));
    await Promise.all([
      ...Array.from({ length: 30 }, (_, index) => add(index)),
      ...stores.map(({ audit }, index) => audit.trim(7, 5 + index)),
    ]);
    expect(await verify(OLD, NEW)).toMatchObject({ faults: [], entries: 30, head: { last: { seq: 35 } } });
    const logged = (await it.lines()).map((line) => JSON.parse(line).detail);
    for (let pull = 1; pull <= 5; pull++) {
      const { added } = await stores[0].records.record(subject(pull));
      expect(added).toEqual(logged.filter((index) => 1 + (index % 5) === pull));
    }
  });

  test("a server that is overtaken by another's trimming still trims", async () => {
    const log = logWith(OLD);
    await log.append(7, events(1, 300));
    class Overtaken extends AuditLog {
      async open(repositoryId) {
        const opened = await super.open(repositoryId);
        await log.trim(7, 251);
        return opened;
      }
    }
    expect(await new Overtaken(it.database, new ChainKeys([OLD])).trim(7, 291)).toEqual([]);
    expect(await verify(OLD)).toMatchObject({ faults: [], entries: 10 });
  });

  test("after a sweep the old key can go, and its entries are still verified and trimmed", async () => {
    await logWith(OLD).append(7, events(1, 4));
    expect((await verify(NEW)).faults).toEqual([expect.stringContaining("No key in PLANLOCK_KEY signed")]);
    await logWith(NEW, OLD).trim(7, 0);
    expect(await verify(NEW)).toMatchObject({ faults: [], entries: 4 });
    await logWith(NEW).trim(7, 3);
    expect(await verify(NEW)).toMatchObject({ faults: [], entries: 2 });
    const lines = await it.lines();
    await it.rewrite(lines.with(0, edit(lines[0])));
    expect((await verify(NEW)).faults).toEqual([expect.stringContaining("Entry 4 does not follow from entry 3")]);
  });

  test("retention crosses pages, may take everything, and the chain goes on", async () => {
    const log = logWith(OLD);
    await log.append(7, events(1, 1200));
    const { next } = await log.page(7);
    await log.trim(7, 1001);
    expect((await log.page(7, next)).lines).toHaveLength(200);
    await log.trim(7, 1101);
    await expect(log.page(7, next)).rejects.toThrow("removed from the audit log while it was being read");
    expect(await verify(OLD)).toMatchObject({ faults: [], entries: 100, head: { trimmed: { seq: 1100 } } });
    await log.trim(7, 5000);
    expect(await it.lines()).toHaveLength(0);
    await log.append(7, events(5001, 5001));
    expect(await verify(OLD)).toMatchObject({ faults: [], entries: 1, head: { last: { seq: 1201 } } });
  });

  test("a backlog goes in steps that each leave a log that verifies, and leaves no row behind", async () => {
    const log = logWith(OLD);
    const apply = (at) => event("apply-started", { at, stackId: `s${at}`, runId: `r${at}`, actor: "zoë" });
    await log.append(
      7,
      Array.from({ length: 2047 }, (_, index) => apply(index + 1)),
    );
    await log.append(8, [apply(1)]);
    const seen = new Set();
    let trimming = true;
    const trimmed = logWith(NEW, OLD)
      .trim(7, 5000)
      .finally(() => (trimming = false));
    while (trimming) {
      const { head, lines } = await log.page(7);
      const { seq } = JSON.parse(head).trimmed;
      expect(lines[0]?.position ?? 2048).toBe(seq + 1);
      seen.add(seq);
    }
    expect(await trimmed).toEqual([]);
    expect(seen.size).toBeGreaterThan(2);
    expect(await verify(NEW)).toMatchObject({ faults: [], entries: 0, head: { trimmed: { seq: 2047 } } });
    const left = Object.entries(await allRows(it.database)).filter(([, rows]) =>
      rows.some((row) => row.repository_id === 7),
    );
    expect(left.map(([table]) => table)).toEqual(["audit_heads"]);
    expect((await log.history.applies(8, { stack: "s1", since: 1 }, { limit: 5 })).applies).toHaveLength(1);
  });

  test.each([
    ["its own key's name", (line) => line],
    ["a key that is unknown", (line) => line.replace(/"key":"\w+"/, '"key":"retired"')],
  ])("backdating an entry under %s does not get it trimmed", async (_, disguise) => {
    await logWith(OLD).append(7, events(100, 102));
    const lines = await it.lines();
    await it.rewrite(lines.with(0, disguise(lines[0].replace('"at":100', '"at":1'))));
    expect(await logWith(OLD).trim(7, 50)).toHaveLength(1);
    expect(await it.lines()).toHaveLength(3);
  });
});

describe("the embedded database's file", () => {
  const it = useLog("embedded");
  const pages = async () => (await sql`pragma page_count`.execute(it.database.sql)).rows[0].page_count;

  test("shrinks once much of it is free, and not for a little", async () => {
    await it.log.append(
      7,
      events(1, 2000).map((each) => ({ ...each, detail: "x".repeat(4000) })),
    );
    const full = await pages();
    await it.log.trim(7, 100);
    await releaseFreePages(it.database);
    expect(await pages()).toBe(full);
    await it.log.trim(7, 1900);
    await releaseFreePages(it.database);
    expect(await pages()).toBeLessThan(full / 4);
  });
});

test("times are UTC unless they say otherwise, and impossible ones are refused", () => {
  const read = (text) => new Date(parseTime(text, 86_400_000)).toISOString().slice(0, 16);
  expect(["2026-03-01", "2026-03-01 09:00", "2026-03-01T09:00:00+01:00"].map(read)).toEqual([
    "2026-03-02T00:00",
    "2026-03-01T09:00",
    "2026-03-01T08:00",
  ]);
  for (const text of ["2026-02-30", "2026-13-01", "03/01/2026", "7", ""])
    expect(() => read(text)).toThrow("Give a date");
});
