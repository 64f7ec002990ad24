import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { databaseAddress } from "../../dist/src/config/environment/database-address.js";
import { migrate } from "../../dist/src/server/database/migrate.js";
import { openDatabase } from "../../dist/src/server/database/open.js";
import { createDatabase, startPostgres } from "./postgres.mjs";

export const ENGINES = ["embedded", "postgres"];

/**
 * An empty database, with its `DATABASE_URL`. `postgres` is one in the cluster that a test run shares. `own-postgres`
 * comes with a `cluster` of its own, which the test may kill.
 */
export async function emptyDatabase(kind) {
  if (kind === "embedded") {
    const directory = await mkdtemp(join(tmpdir(), "planlock-database-"));
    return { url: `file:${directory}`, directory, remove: () => rm(directory, { recursive: true, force: true }) };
  }
  if (kind === "postgres" && process.env.PLANLOCK_TEST_POSTGRES) {
    const { url, drop } = await createDatabase(process.env.PLANLOCK_TEST_POSTGRES);
    return { url, remove: drop };
  }
  const cluster = await startPostgres();
  return { url: cluster.url, cluster, remove: () => cluster.stop() };
}

export function connect(url) {
  return openDatabase(databaseAddress.parse(url));
}

/** One that is open and has its tables. */
export async function testDatabase(kind) {
  const empty = await emptyDatabase(kind);
  const database = await connect(empty.url);
  await migrate(database);
  return { ...empty, database, remove: () => database.close().then(empty.remove) };
}

export async function dropTables({ sql, engine }) {
  for (const { name } of await sql.introspection.getTables()) {
    const drop = sql.schema.dropTable(name);
    await (engine.kind === "postgres" ? drop.cascade() : drop).execute();
  }
}
