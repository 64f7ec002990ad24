import { sql } from "kysely";
import { z } from "zod";
import { code } from "../../domain/text/text.ts";
import type { Database } from "../database/database.ts";
import { failed, passed, warning, type Finding } from "./finding.ts";

const OLDEST = 14;

const Facts = z.object({
  version: z.int(),
  encoding: z.string(),
  fsync: z.string(),
  synchronous_commit: z.string(),
  read_only: z.string(),
  may_create: z.boolean().nullable(),
});
type Facts = z.infer<typeof Facts>;

/** As this user's sessions have them, since a role or a database can override the server's settings. */
const FACTS = sql`select current_setting('server_version_num')::int as version,
  current_setting('server_encoding') as encoding, current_setting('fsync') as fsync,
  current_setting('synchronous_commit') as synchronous_commit, current_setting('transaction_read_only') as read_only,
  has_schema_privilege(current_schema(), 'create') as may_create`;

function kind({ version, encoding }: Facts): Finding {
  const [major, minor] = [Math.floor(version / 10_000), version % 10_000];
  if (!["UTF8", "SQL_ASCII"].includes(encoding)) {
    const remedy = "Create it with `createdb --encoding=UTF8 --template=template0`, and restore a backup into that.";
    return failed(`Its encoding is ${encoding}, which cannot hold every comment and name.`, remedy);
  }
  if (major >= OLDEST) return passed(`It is PostgreSQL ${major}.${minor}.`);
  return warning(`It is PostgreSQL ${major}, on which Planlock is untested.`, `Upgrade it to ${OLDEST} or later.`);
}

async function access({ sql: queries }: Database, facts: Facts, hasTables: boolean): Promise<Finding> {
  if (facts.read_only === "on")
    return failed("It is read-only.", "Point `DATABASE_URL` at the primary, or let the database take writes again.");
  if (facts.may_create !== true) {
    const remedy = "Make it the owner: `ALTER DATABASE name OWNER TO user`.";
    return failed("This user may not create tables in it, which the first start and each upgrade do.", remedy);
  }
  // It is judged as a write, and matches no row.
  if (hasTables) await queries.deleteFrom("records").where(sql.lit(false)).execute();
  return passed("It takes this user's writes.");
}

function durability(facts: Facts): Finding {
  const off = (["fsync", "synchronous_commit"] as const).filter((name) => facts[name] === "off").map(code);
  if (off.length === 0) return passed("Each commit is on disk before it is acknowledged.");
  return failed(
    `A crash can lose its last commits, such as the start of an apply: it has ${off.join(" and ")} off.`,
    "Turn that on in postgresql.conf, and take away any override for the role or the database.",
  );
}

export async function checkPostgres(database: Database, hasTables: boolean): Promise<Finding[]> {
  const facts = Facts.parse((await FACTS.execute(database.sql)).rows[0]);
  return [kind(facts), await access(database, facts, hasTables), durability(facts)];
}
