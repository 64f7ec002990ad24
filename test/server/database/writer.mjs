import { writeSync } from "node:fs";
import { Database } from "../../../dist/src/server/database/database.js";
import { migrate } from "../../../dist/src/server/database/migrate.js";
import { connect } from "../../support/databases.mjs";

/** A process that uses the database at a URL, for tests to trace or kill. */

const [, , url, task, count] = process.argv;
const database = await connect(url);

const TASKS = {
  /** Each commit has two rows, and is acknowledged with a line once the database has returned from it. */
  async commit() {
    await migrate(database);
    const newest = database.sql.selectFrom("repositories").select((row) => row.fn.max("id").as("id"));
    const first = ((await newest.executeTakeFirst()).id ?? 0) + 1;
    writeSync(1, "ready\n");
    for (let id = first; id < first + Number(count); id++) {
      await database.transaction(async ({ sql }) => {
        await sql
          .insertInto("repositories")
          .values({ id, json: "x".repeat(10_000) })
          .execute();
        await sql
          .insertInto("repository_names")
          .values({ name: String(id), repository_id: id })
          .execute();
      });
      writeSync(1, `committed ${id}\n`);
    }
  },

  /** Is killed when it has noted `count` of the migrations as done. */
  async "die-migrating"() {
    let left = Number(count);
    const notes = new WeakSet();
    const unhurriedSql = database.engine.unhurriedSql.withPlugin({
      transformQuery({ queryId, node }) {
        if (node.into?.table.identifier.name === "migrations") notes.add(queryId);
        return node;
      },
      async transformResult({ queryId, result }) {
        if (notes.has(queryId) && --left === 0) process.kill(process.pid, "SIGKILL");
        return result;
      },
    });
    await migrate(new Database({ ...database.engine, unhurriedSql }));
  },
};

await TASKS[task]();
await database.close();
