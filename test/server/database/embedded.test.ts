import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { connect, emptyDatabase } from "../../support/databases.mjs";
import { freePort, install } from "../../support/installation.mjs";

const WRITER = fileURLToPath(new URL("writer.mjs", import.meta.url));

async function newDatabase() {
  const made = await emptyDatabase("embedded");
  onTestFinished(made.remove);
  return made;
}

test.runIf(process.platform === "linux")("each commit is synced to disk before it is acknowledged", async () => {
  const { url, directory } = await newDatabase();
  const trace = join(directory, "trace");
  const options = ["-y", "-e", "trace=write,pwrite64,fsync,fdatasync", "-o", trace];
  await execa(process.env.PLANLOCK_TEST_STRACE || "strace", [
    ...options,
    process.execPath,
    WRITER,
    url,
    "commit",
    "10",
  ]);
  const steps = (await readFile(trace, "utf8")).split("\n").flatMap((line) => {
    if (/^write\(1<.*"(ready|committed)/.test(line)) return "acknowledge";
    if (/^f(data)?sync\(\d+<.*-wal>\) += 0$/.test(line)) return "sync";
    return /^p?write(64)?\(\d+<[^>]*-wal>/.test(line) ? "write" : [];
  });
  const commits = steps.join(" ").split("acknowledge").slice(1, -1);
  expect(commits).toEqual(Array(10).fill(expect.stringMatching(/^ (write )+sync $/)));
});

test("after SIGKILL every acknowledged commit is there, and none is there in part", async () => {
  const { url } = await newDatabase();
  // The second count is past the size at which SQLite copies its log into the database.
  for (const count of [5, 300, 20]) {
    const writer = execa(process.execPath, [WRITER, url, "commit", "Infinity"], { reject: false });
    const acknowledged = [];
    for await (const line of writer) if (line !== "ready" && acknowledged.push(line) === count) writer.kill("SIGKILL");
    expect((await writer).signal).toBe("SIGKILL");

    const database = await connect(url);
    const idsIn = async (table, column) =>
      (await database.sql.selectFrom(table).select(`${column} as id`).orderBy(column).execute()).map(({ id }) => id);
    const [ids, named] = [await idsIn("repositories", "id"), await idsIn("repository_names", "repository_id")];
    const { rows } = await sql`pragma integrity_check`.execute(database.sql);
    await database.close();
    expect(ids.map((id) => `committed ${id}`)).toEqual(expect.arrayContaining(acknowledged));
    expect([named, rows]).toEqual([ids, [{ integrity_check: "ok" }]]);
  }
});

test("a second server is refused while the first runs, but not after the first was killed", async () => {
  const it = await install({ workers: 0, database: "embedded" });
  onTestFinished(() => it.stop());
  const [server] = it.servers;
  const second = await it.cli(["server"], { ...server.env, PORT: String(await freePort()) });
  expect([second.exitCode, second.stdout + second.stderr]).toEqual([
    1,
    expect.stringMatching(/Another Planlock server is using the embedded database.*PostgreSQL/),
  ]);
  expect((await fetch(`${it.urls[0]}/readyz`)).status).toBe(200);
  await server.end("SIGKILL");
  await server.start();
  await it.serversReady();
});
