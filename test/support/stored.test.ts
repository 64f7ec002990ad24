import { gzipSync } from "node:zlib";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { ENGINES } from "./databases.mjs";
import { install } from "./installation.mjs";
import { everythingStored } from "./stored.mjs";

test.each(ENGINES)("the search for leaks sees any table, bytes, base64, gzip and Redis: %s", async (database) => {
  const it = await install({ servers: 0, workers: 0, database });
  onTestFinished(() => it.stop());
  await sql`create table later (words text, bytes bytea)`.execute(it.database.sql);
  const rows = [
    { words: "as-plain-text", bytes: Buffer.from("\0\xffamong-bytes", "latin1") },
    { words: `tag\n${btoa("written-in-base64")}`, bytes: gzipSync("compressed ".repeat(9)) },
  ];
  await it.database.sql.insertInto("later").values(rows).execute();
  await it.redis
    .multi()
    .hset("a", "b", "in-a-hash")
    .xadd("c", "*", "d", gzipSync("in-a-stream ".repeat(9)))
    .exec();
  const stored = await everythingStored(it);
  const planted = ["as-plain-text", "among-bytes", "written-in-base64", "compressed", "in-a-hash", "in-a-stream"];
  expect(planted.filter((text) => !stored.includes(text))).toEqual([]);
});
