import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { describe, expect, onTestFinished, test } from "vitest";
import { migrate, MIGRATIONS } from "../../../src/server/database/migrate.ts";
import { connect, emptyDatabase, ENGINES } from "../../support/databases.mjs";
import { allRows } from "../../support/stored.mjs";

const WRITER = fileURLToPath(new URL("writer.mjs", import.meta.url));
const NAMES = Object.keys(MIGRATIONS);

describe.each(ENGINES)("%s", (kind) => {
  async function newDatabase() {
    const [{ url, remove }, opened] = [await emptyDatabase(kind), []];
    onTestFinished(() => Promise.all(opened.map((each) => each.close())).then(remove));
    const open = async () => opened[opened.push(await connect(url)) - 1];
    return { url, open, database: await open() };
  }

  const doneIn = async (database) => (await allRows(database)).migrations.map(({ name }) => name).toSorted();

  test("servers that start together migrate once, and a later start changes nothing", async () => {
    const { open, database } = await newDatabase();
    await Promise.all((await Promise.all([open(), open(), open(), open()])).map(migrate));
    expect(await doneIn(database)).toEqual(NAMES);
    await database.sql.insertInto("repositories").values({ id: 1, json: "{}" }).execute();
    const rows = await allRows(database);
    await migrate(database);
    expect(await allRows(database)).toEqual(rows);
  });

  test("a server that is killed while it migrates leaves no table half made, and the next one finishes", async () => {
    const { url, database } = await newDatabase();
    for (const count of [1, NAMES.length]) {
      const { signal, stderr } = await execa(process.execPath, [WRITER, url, "die-migrating", String(count)], {
        reject: false,
      });
      expect(signal, stderr).toBe("SIGKILL");
      const { migration_lock: _lock, ...tables } = await allRows(database);
      expect(tables).toEqual({ migrations: [] });
    }
    await migrate(database);
    expect(await doneIn(database)).toEqual(NAMES);
  });

  test("a database that a newer release has migrated is refused, and left as it is", async () => {
    const { database } = await newDatabase();
    await migrate(database);
    await database.sql
      .insertInto("migrations")
      .values({ name: "999-later", timestamp: new Date().toISOString() })
      .execute();
    const rows = await allRows(database);
    await expect(migrate(database)).rejects.toMatchObject({
      kind: "newer",
      message: expect.stringContaining("999-later"),
    });
    expect(await allRows(database)).toEqual(rows);
  });
});
