import { sql, type Expression, type RawBuilder, type SqlBool } from "kysely";
import type { Database } from "../database/database.ts";
import type { Tables } from "../database/tables.ts";

/** Work that any row will do for passes over those that a transaction has taken, and so never waits or deadlocks. */

const REMOVED_AT_ONCE = 1000;

/** The end of a `select`. The embedded database runs one transaction at a time. */
export function unlessBusy({ engine }: Database): RawBuilder<unknown> {
  return sql.raw(engine.kind === "postgres" ? "for update skip locked" : "");
}

/** In short statements, however many rows there are. A busy row is left for the next time. */
export async function removeRows<Table extends keyof Tables>(
  database: Database,
  table: Table,
  primaryKey: readonly (keyof Tables[Table] & string)[],
  condition: Expression<SqlBool>,
): Promise<void> {
  const [from, key] = [sql.table(table), sql.join(primaryKey.map((column) => sql.ref(column)))];
  const some = sql`select ${key} from ${from} where ${condition} limit ${REMOVED_AT_ONCE} ${unlessBusy(database)}`;
  const removal = sql`delete from ${from} where (${key}) in (${some})`;
  while (Number((await removal.execute(database.sql)).numAffectedRows) >= REMOVED_AT_ONCE);
}
