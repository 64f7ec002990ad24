import { randomBytes } from "node:crypto";
import { mkdtemp, open, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { DatabaseHealth } from "../../../src/server/database/health.ts";
import { checkRelease, migrate } from "../../../src/server/database/migrate.ts";
import { WorkingData } from "../../../src/server/store/working-data.ts";
import { connect, emptyDatabase, ENGINES, testDatabase } from "../../support/databases.mjs";
import { query } from "../../support/postgres.mjs";

const silent: any = { error() {}, info() {} };

async function opened(kind) {
  const stored = await testDatabase(kind);
  onTestFinished(stored.remove);
  return stored;
}

async function another(url) {
  const database = await connect(url);
  onTestFinished(() => database.close());
  return database;
}

function gate() {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  return { release, released };
}

test.runIf(process.platform === "linux").each(ENGINES)(
  "a full disk is noticed while small writes still fit, saves no part of a transaction, and needs no restart (%s)",
  async (kind) => {
    const directory = await mkdtemp(join(tmpdir(), "planlock-disk-"));
    onTestFinished(() => rm(directory, { recursive: true }));
    const onSmallDisk = ["sh", "-c", 'mount -t tmpfs -o size=96m tmpfs "$0" && exec "$@"', directory];
    const program = [process.execPath, join(import.meta.dirname, "full-disk.mjs"), kind, directory];
    const { stdout } = await execa("unshare", ["--map-root-user", "--mount", ...onSmallDisk, ...program]);
    expect(JSON.parse(stdout)).toEqual({
      small: "done",
      large: "full",
      refusal: "full",
      stored: ["small", "afterwards"],
      logged: [expect.stringMatching(/^The database is out of disk space.*Make room/), "The database works again."],
    });
  },
);

test.each(ENGINES)("a newer release's database is refused by a server that is running (%s)", async (kind) => {
  const { database } = await opened(kind);
  await sql`insert into migrations values ('900-later', '2999-01-01T00:00:00.000Z')`.execute(database.sql);
  const { message } = await new DatabaseHealth(database, 30_000, silent).check();
  expect(message).toMatch(/belongs to a newer release.*900-later.*Run that release/);
});

test("another schema's `migrations` table is not taken for ours", async () => {
  const { url, remove } = await emptyDatabase("postgres");
  onTestFinished(remove);
  await query(url, "create schema other; create table other.migrations (id int)");
  const database = await another(url);
  await migrate(database);
  expect(await checkRelease(database)).toBe(0);
});

test("a damaged embedded file is refused when it is opened, or from when the damage is met", async () => {
  const { database, directory, url } = await opened("embedded");
  await new WorkingData(database).set("test", "large", randomBytes(1024 * 1024).toString("hex"));
  await database.close();
  const path = join(directory, "planlock.sqlite");
  const file = await open(path, "r+");
  await file.write(Buffer.alloc(64 * 1024, 0xff), 0, 64 * 1024, (await file.stat()).size - 1024 * 1024);
  await file.close();

  const reopened = await connect(url);
  const health = new DatabaseHealth(reopened, 30_000, silent);
  expect(await health.check()).toBeUndefined();
  await expect(new WorkingData(reopened).get("test", "large")).rejects.toThrow(/is damaged.*planlock restore/);
  expect((await health.refusal()).kind).toBe("damaged");
  await reopened.close();
  await writeFile(path, "no database ".repeat(1000));
  await expect(connect(url)).rejects.toThrow(`The database is damaged (${path}: file is not a database)`);
});

test("a flood for one repository, whose lock another server has, leaves connections for everything else", async () => {
  const { database, url } = await opened("postgres");
  const [locked, frozen] = [gate(), gate()];
  const holding = (await another(url)).exclusive("repository 1", () => (locked.release(), frozen.released));
  await locked.released;
  const flood = Array.from({ length: 200 }, (_, index) =>
    database.exclusive("repository 1", (inside) => new WorkingData(inside).set("flood", String(index), "")),
  );
  const data = new WorkingData(database);
  await data.set("heartbeat", "run", "");
  await database.exclusive("repository 2", async () => {});
  expect(await data.all("flood")).toEqual([]);
  frozen.release();
  await Promise.all([holding, ...flood]);
  expect(await data.all("flood")).toHaveLength(200);
});

test("two transactions that take the same rows in opposite orders are both saved", async () => {
  const { database } = await opened("postgres");
  const [gates, tries] = [[gate(), gate()], [] as number[]];
  const writing = (own) =>
    database.transaction(async (inside) => {
      tries.push(own);
      await new WorkingData(inside).set("test", String(own), `by ${own}`);
      gates[own].release();
      await gates[1 - own].released;
      await new WorkingData(inside).set("test", String(1 - own), `by ${own}`);
    });
  await Promise.all([writing(0), writing(1)]);
  const values = (await new WorkingData(database).all("test")).map(({ value }) => value);
  expect([tries.length, values]).toEqual([3, Array(2).fill(`by ${String(tries[2])}`)]);
});

test("PostgreSQL ends any transaction of a frozen server, and one that it has ended saves nothing", async () => {
  const { database, url } = await opened("postgres");
  const limits = sql`select current_setting('idle_in_transaction_session_timeout') as idle,
    current_setting('statement_timeout') as statement`;
  const limitsOf = (each) => each.transaction(async (inside) => (await limits.execute(inside.sql)).rows[0]);
  expect(await limitsOf(database)).toEqual({ idle: "15s", statement: "20s" });
  expect(await limitsOf(database.unhurried)).toEqual({ idle: "0", statement: "0" });

  const other = await another(url);
  const frozen = database.exclusive("repository 1", async (inside) => {
    await new WorkingData(inside).set("test", "frozen", "");
    await sql`set local idle_in_transaction_session_timeout = 100`.execute(inside.sql);
    await other.exclusive("repository 1", (its) => new WorkingData(its).set("test", "other", ""));
  });
  await expect(frozen).rejects.toMatchObject({ kind: "unreachable" });
  expect((await new WorkingData(database).all("test")).map(({ name }) => name)).toEqual(["other"]);
});

test("a server makes do with the connections that it has, and one that gets none says why", async () => {
  const { url } = await opened("postgres");
  const role = `few_${randomBytes(6).toString("hex")}`;
  await query(url, `create role ${role} login password 'few' connection limit 2`);
  const limited = Object.assign(new URL(url), { username: role, password: "few" }).href;
  const database = await another(limited);
  const sleeping = () => sql`select pg_sleep(0.01)`.execute(database.sql);
  await sleeping();
  await Promise.all([sleeping(), sleeping()]);
  await Promise.all(Array.from({ length: 30 }, sleeping));
  await expect(migrate(await another(limited))).rejects.toThrow(/no connection to spare.*max_connections/);
});
