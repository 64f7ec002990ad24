import { randomUUID } from "node:crypto";
import { sql } from "kysely";
import type { Database } from "../database/database.ts";
import type { Tables } from "../database/tables.ts";

/** Short, as a server that was killed holds up the next for this long, and one that is merely slow can do no harm. */
export const IMPORT_LEASE_MS = 5000;

export type ImportState = Tables["redis_import"];

export function readImportState({ sql: queries }: Database): Promise<ImportState | undefined> {
  return queries.selectFrom("redis_import").selectAll().executeTakeFirst();
}

/** Whether there is anything that an import would overwrite. */
export async function hasRecords({ sql: queries }: Database): Promise<boolean> {
  for (const table of ["records", "audit_heads", "inbox"] as const) {
    const row = await queries.selectFrom(table).select(sql.lit(1).as("one")).limit(1).executeTakeFirst();
    if (row !== undefined) return true;
  }
  return false;
}

/** Leaves `from` for another phase. Does nothing if another server has left it first. */
export function enterPhase(
  database: Database,
  from: ImportState | undefined,
  phase: "unneeded" | "copying",
  oldestSince: number | null,
): Promise<void> {
  return database.exclusive("import", async (inside) => {
    if ((await readImportState(inside))?.id !== from?.id) return;
    const row = { id: randomUUID(), phase, changed_at: Date.now(), oldest_since: oldestSince, lease: null, free_at: 0 };
    await inside.sql.deleteFrom("redis_import").execute();
    await inside.sql.insertInto("redis_import").values(row).execute();
  });
}

/** One server's right to copy. One that has lost it can write nothing more, however long it was stalled. */
export class ImportLease {
  readonly #database: Database;
  readonly #lease = randomUUID();

  constructor(database: Database) {
    this.#database = database;
  }

  async take(): Promise<boolean> {
    const free = this.#extension(this.#database).where("free_at", "<=", this.#database.now);
    return (await free.executeTakeFirst()).numUpdatedRows === 1n;
  }

  /** A transaction that also renews the lease, and throws if it has been lost. */
  transaction<Result>(work: (inside: Database) => Promise<Result>, database = this.#database): Promise<Result> {
    return database.exclusive("import", async (inside) => {
      const { numUpdatedRows } = await this.#extension(inside).where("lease", "=", this.#lease).executeTakeFirst();
      if (numUpdatedRows !== 1n) throw new Error("Another server has taken over the import.");
      return work(inside);
    });
  }

  /** From this commit on, the database's records are the only ones. */
  finish(alongside: (inside: Database) => Promise<void>): Promise<void> {
    return this.transaction(async (inside) => {
      await alongside(inside);
      const finished = { phase: "imported", changed_at: Date.now(), lease: null } as const;
      await inside.sql.updateTable("redis_import").set(finished).execute();
    });
  }

  async release(): Promise<void> {
    const own = this.#database.sql.updateTable("redis_import").where("lease", "=", this.#lease);
    await own.set({ lease: null, free_at: 0 }).execute();
  }

  #extension({ sql: queries, now }: Database) {
    return queries
      .updateTable("redis_import")
      .set({ lease: this.#lease, free_at: sql<number>`${now} + ${IMPORT_LEASE_MS}` })
      .where("phase", "=", "copying");
  }
}
