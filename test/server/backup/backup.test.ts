import { randomBytes } from "node:crypto";
import { mkdtemp, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { sql } from "kysely";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { databaseAddress } from "../../../src/config/environment/database-address.ts";
import { newWorkerToken } from "../../../src/config/environment/worker-token.ts";
import { backUp } from "../../../src/server/backup/backup.ts";
import { textOf } from "../../../src/server/backup/format.ts";
import { tablesAfter } from "../../../src/server/backup/layout.ts";
import { restore } from "../../../src/server/backup/restore.ts";
import { reserveDirectory } from "../../../src/server/database/embedded.ts";
import { migrate, MIGRATIONS } from "../../../src/server/database/migrate.ts";
import { addToken, findToken, revokeToken } from "../../../src/server/worker-tokens/token-rows.ts";
import { connect, emptyDatabase, ENGINES } from "../../support/databases.mjs";
import { allRows } from "../../support/stored.mjs";

const TABLES = await tablesAfter(Object.keys(MIGRATIONS).length);
const TEXT = 'it\'s "quoted"\r\n\u2028 $1 ? \\ 🙂';

let directory: string;
beforeAll(async () => void (directory = await mkdtemp(join(tmpdir(), "planlock-backups-"))));
afterAll(() => rm(directory, { recursive: true }));
const newFile = () => join(directory, randomBytes(4).toString("hex"));

async function newDatabase(kind) {
  const { url, remove } = await emptyDatabase(kind);
  onTestFinished(remove);
  async function open(work) {
    const database = await connect(url);
    return work(database).finally(() => database.close());
  }
  const contents = () =>
    open(async (database) => {
      const { migrations: _, migration_lock: __, ...tables } = await allRows(database);
      const text = (row) =>
        JSON.stringify(Object.values(row).map((v) => (v instanceof Uint8Array ? Buffer.from(v).toString("hex") : v)));
      return Object.fromEntries(Object.entries<any>(tables).map(([name, rows]) => [name, rows.map(text).toSorted()]));
    });
  return { address: databaseAddress.parse(url), open, contents };
}

/** Rows in every table that the database itself lists. Equal values satisfy whatever refers to another table. */
async function fill(database, seed = 0) {
  await migrate(database);
  const listed = await database.sql.introspection.getTables();
  const order = (table) => TABLES.findIndex(({ name }) => name === table.name);
  for (const { name: table, columns } of listed.toSorted((first, second) => order(first) - order(second))) {
    if (table.startsWith("migration")) continue;
    for (const row of [seed, seed + 1]) {
      const valueOf = ({ name, dataType, isNullable }) => {
        // SQLite lets a key be null.
        if (isNullable && name !== columns[0].name && row === seed) return null;
        if (/bytea/i.test(dataType)) return randomBytes(row === seed ? 0 : 300_000);
        return /int/i.test(dataType) ? 2 ** 52 + row : `${TEXT} ${row}`;
      };
      const values = Object.fromEntries(columns.map((column) => [column.name, valueOf(column)]));
      await database.sql.insertInto(table).values(values).execute();
    }
  }
}

async function backupOf(kind) {
  const [source, file] = [await newDatabase(kind), newFile()];
  await source.open(fill);
  expect(await backUp(source.address, file)).toMatchObject({ ok: true, value: { rows: 2 * TABLES.length } });
  return { source, file };
}

async function handMade(migrations: string[], rows: Record<string, unknown[][]>, planlockBackup = 1): Promise<string> {
  async function* items() {
    for (const table of await tablesAfter(migrations.length)) {
      yield { kind: "table", ...table };
      for (const values of rows[table.name] ?? []) yield { kind: "row", values };
    }
  }
  let text = "";
  const header = { planlockBackup, release: "0", takenAt: new Date().toISOString(), migrations };
  for await (const piece of textOf(header, items())) text += piece;
  const file = newFile();
  await writeFile(file, gzipSync(text));
  return file;
}

test("every table goes from the embedded database to PostgreSQL and back", async () => {
  const { source, file } = await backupOf("embedded");
  expect((await stat(file)).mode & 0o777).toBe(0o600);
  const wanted = await source.contents();
  expect(Object.values<any>(wanted).map(({ length }) => length)).toEqual(TABLES.map(() => 2));
  for (const target of [await newDatabase("postgres"), await newDatabase("embedded")]) {
    expect(await restore(target.address, file, { replace: false })).toMatchObject({ ok: true });
    await target.open(migrate);
    expect(await target.contents()).toEqual(wanted);
    expect(await backUp(target.address, file)).toMatchObject({ ok: true });
  }
});

describe.each(ENGINES)("%s", (kind) => {
  test("records are replaced only on request, and then whole or not at all", async () => {
    const { source, file } = await backupOf(kind);
    const backedUp = await source.contents();
    await source.open(async (database) => {
      await fill(database, 2);
      if (kind === "postgres") await sql`create table someone_elses (kept text)`.execute(database.sql);
    });
    const { contents } = source;
    const before = await contents();
    expect(await restore(source.address, file, { replace: false })).toMatchObject({
      problems: [{ remedy: expect.stringContaining("--replace") }],
    });
    const twice = await handMade(Object.keys(MIGRATIONS), {
      repositories: [
        [1, "{}"],
        [1, "{}"],
      ],
    });
    await expect(restore(source.address, twice, { replace: true })).rejects.toThrow(/unique/i);
    expect(await contents()).toEqual(before);
    expect(await restore(source.address, file, { replace: true })).toMatchObject({ ok: true });
    const kept = { worker_tokens: before.worker_tokens, ...(kind === "postgres" && { someone_elses: [] }) };
    expect(await contents()).toEqual({ ...backedUp, ...kept });
  });

  test("a worker token that was made or revoked after the backup stays so", async () => {
    const [{ address, open }, file] = [await newDatabase(kind), newFile()];
    const [revoked, kept, later] = ["a", "b", "c"].map((pool) => newWorkerToken(pool));
    await open(async (database) => {
      await migrate(database);
      for (const token of [revoked, kept]) await addToken(database, token, 1);
    });
    await backUp(address, file);
    await open((database) => revokeToken(database, revoked.id, 2).then(() => addToken(database, later, 3)));
    expect(await restore(address, file, { replace: false })).toMatchObject({
      value: { liveTokens: [{ id: kept.id }, { id: later.id }] },
    });
    expect(await open((database) => findToken(database, revoked.id))).toMatchObject({ revoked_at: 2 });
  });

  test("a backup is of one moment, and writes go on while it is taken", async () => {
    const [source, target, file] = [await newDatabase(kind), await newDatabase("embedded"), newFile()];
    const written = await source.open(async (database) => {
      await fill(database);
      let [count, isDone] = [0, false];
      const taking = backUp(source.address, file).finally(() => (isDone = true));
      while (!isDone) {
        await database.transaction(async (inside) => {
          await inside.sql
            .insertInto("apply_outputs")
            .values({ run_id: `${++count}`, sealed: "", expires_at: 0 })
            .execute();
          await inside.sql.insertInto("withheld").values({ repository_id: count, state: "", json: "" }).execute();
        });
      }
      await taking;
      return count + 2;
    });
    await restore(target.address, file, { replace: false });
    const { apply_outputs: first, withheld: last } = await target.contents();
    expect(last.length).toBe(first.length);
    expect(written).toBeGreaterThan(last.length);
  });

  test("a backup from before later migrations is brought up to date", async () => {
    const target = await newDatabase(kind);
    const file = await handMade(["001-records"], { repositories: [[7, "{}"]] });
    expect(await restore(target.address, file, { replace: false })).toMatchObject({ ok: true, value: { rows: 1 } });
    expect(await target.contents()).toMatchObject({ repositories: ['[7,"{}"]'], marker_stamps: [] });
  });

  test("a database that no server has used is not backed up", async () => {
    const [{ address }, file] = [await newDatabase(kind), newFile()];
    expect(await backUp(address, file)).toMatchObject({
      problems: [{ summary: expect.stringContaining("nothing to back up") }],
    });
    await expect(stat(file)).rejects.toThrow("ENOENT");
  });
});

test("a bad file is refused with its cause, before the database is touched", async () => {
  const { file } = await backupOf("embedded");
  const whole = await readFile(file);
  const text = gunzipSync(whole).toString();
  const flipped = Buffer.from(whole).fill(whole[5000] ^ 1, 5000, 5001);
  const all = Object.keys(MIGRATIONS);
  const cases = [
    [Buffer.alloc(0), "cut short"],
    [whole.subarray(0, whole.length / 2), "cut short"],
    [whole.subarray(0, -4), "cut short"],
    [gzipSync(text.slice(0, text.lastIndexOf("\n{"))), "cut short"],
    [flipped, "is damaged"],
    [gzipSync(text.replace("quoted", "edited")), "is damaged"],
    [Buffer.concat([whole, whole]), "is damaged"],
    [text, "is not a backup"],
    [gzipSync("-- PostgreSQL database dump\n"), "is not a backup"],
    [await readFile(await handMade(all, {}, 2)), "newer release of Planlock: it has format 2"],
    [await readFile(await handMade([...all, "999-later"], {})), "it has the migration `999-later`"],
  ];
  const address = { kind: "embedded", directory: newFile() };
  for (const [content, cause] of cases) {
    await writeFile(file, content);
    await expect(restore(address, file, { replace: true })).rejects.toThrow(cause);
  }
  await expect(restore(address, newFile(), { replace: true })).rejects.toThrow("cannot be read");
  await expect(stat(address.directory)).rejects.toThrow("ENOENT");
});

test("a backup replaces only a backup, and one that is interrupted leaves the earlier one", async () => {
  const { source, file } = await backupOf("embedded");
  const [earlier, other] = [await readFile(file), newFile()];
  await expect(backUp(source.address, file, AbortSignal.abort())).rejects.toThrow("No backup was written");
  expect((await readFile(file)).equals(earlier)).toBe(true);
  expect((await readdir(directory)).filter((name) => name.endsWith(".partial"))).toEqual([]);
  await writeFile(other, "PLANLOCK_KEY=kept\n");
  for (const name of [other, directory]) expect(await backUp(source.address, name)).toMatchObject({ ok: false });
  expect(await readFile(other, "utf8")).toBe("PLANLOCK_KEY=kept\n");
});

test("an embedded database is not replaced under a server, and a damaged one only on request", async () => {
  const { source, file } = await backupOf("embedded");
  const target = await newDatabase("embedded");
  await writeFile(join(target.address.directory, "planlock.sqlite"), randomBytes(8192));
  const release = reserveDirectory(target.address.directory);
  await expect(restore(target.address, file, { replace: true })).rejects.toThrow("Stop it first");
  release();
  expect(await restore(target.address, file, { replace: false })).toMatchObject({ ok: false });
  expect(await restore(target.address, file, { replace: true })).toMatchObject({ ok: true });
  expect(await target.contents()).toEqual(await source.contents());
});

/** The sample is never edited. If this fails, the format or a migration that has been released has changed. */
test("a backup of format 1 opens", async () => {
  const [target, file] = [await newDatabase("embedded"), newFile()];
  await writeFile(file, gzipSync(await readFile("test/server/backup/format-1.txt")));
  expect(await restore(target.address, file, { replace: false })).toMatchObject({ ok: true });
  expect(await target.contents()).toMatchObject({ blob_uploads: ['["u",null]'], blob_chunks: ['["u",0,"00ff"]'] });
});
