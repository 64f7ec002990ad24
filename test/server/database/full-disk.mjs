import { randomBytes } from "node:crypto";
import { rm, statfs, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { DatabaseHealth } from "../../../dist/src/server/database/health.js";
import { migrate } from "../../../dist/src/server/database/migrate.js";
import { WorkingData } from "../../../dist/src/server/store/working-data.js";
import { connect } from "../../support/databases.mjs";
import { until } from "../../support/installation.mjs";
import { startPostgres } from "../../support/postgres.mjs";

/** Fills the small file system at `directory` under a database, and prints what was seen. */

const [kind, directory] = process.argv.slice(2);
const cluster = kind === "postgres" ? await startPostgres({ directory }) : undefined;
try {
  const database = await connect(cluster?.url ?? `file:${directory}`);
  await migrate(database);
  const logged = [];
  const log = { error: (_, message) => logged.push(message), info: (message) => logged.push(message) };
  const [health, data] = [new DatabaseHealth(database, 30_000, log), new WorkingData(database)];
  const outcome = (work) =>
    work.then(
      () => "done",
      (error) => error.kind ?? error.message,
    );
  const becomes = (wanted) =>
    until(`the trouble is ${wanted}`, async () => (await health.check())?.kind === wanted, 20_000);

  const filler = join(directory, "filler");
  const { bavail, bsize } = await statfs(directory);
  await writeFile(filler, Buffer.alloc(bavail * bsize - 2 * 1024 * 1024));
  await becomes("full");
  const small = await outcome(data.set("test", "small", "fits"));
  const large = await outcome(
    database.transaction(async (inside) => {
      const own = new WorkingData(inside);
      await own.set("test", "first", "");
      await outcome(own.set("test", "large", randomBytes(3 * 1024 * 1024).toString("base64")));
      await own.set("test", "last", "");
    }),
  );
  const refusal = (await health.refusal())?.kind;
  await rm(filler);
  await becomes(undefined);
  await data.set("test", "afterwards", randomBytes(3 * 1024 * 1024).toString("base64"));
  const stored = (await data.all("test")).map(({ name }) => name);
  console.log(JSON.stringify({ small, large, refusal, stored, logged }));
  await database.close();
} finally {
  await cluster?.stop();
}
