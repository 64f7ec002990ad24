import { randomUUID } from "node:crypto";
import { sql, type RawBuilder } from "kysely";
import type { Database } from "../database/database.ts";

export interface Standing {
  epoch: string;
  /** How long ago the epoch began. Whatever a lost history wrote to GitHub is older. */
  ageMs: number;
  /** Whether the repository has been compared with GitHub in this epoch. */
  checked: boolean;
  /** From when its comments have yet to be read, or read once more. */
  owedSince: number | null;
}

/**
 * Nothing inside a database shows that it is an old copy. But it can go back only at certain moments, and each of those
 * begins an epoch: a server starts, another PostgreSQL process answers, or the tables have been made anew.
 */
export class Epochs {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Every repository is then compared with GitHub before its next decision. */
  begin(): Promise<void> {
    return this.#begin(sql`true`);
  }

  /** For a database that has gone back unnoticed, and so cannot tell since when it has missed something. */
  doubtAll(): Promise<void> {
    return this.#database.transaction(async (inside) => {
      await new Epochs(inside).begin();
      await inside.sql.updateTable("marker_checks").set({ owed_since: 0 }).execute();
    });
  }

  /** Undefined if the epoch is over, and no other has begun. */
  async standing(repositoryId: number): Promise<Standing | undefined> {
    const row = await this.#database.sql
      .selectFrom("epoch")
      .leftJoin("marker_checks", (join) => join.on("repository_id", "=", repositoryId))
      .select(["id", "marker_checks.epoch as checkedIn", "owed_since"])
      .select(sql<number>`${this.#database.now} - began_at`.as("ageMs"))
      .where("engine_run", "=", this.#engineRun())
      .executeTakeFirst();
    return row && { epoch: row.id, ageMs: row.ageMs, checked: row.checkedIn === row.id, owedSince: row.owed_since };
  }

  /** Does nothing if another server has noticed first. */
  beginIfOver(): Promise<void> {
    return this.#begin(sql`epoch.engine_run <> ${this.#engineRun()}`);
  }

  async saveCheck(repositoryId: number, epoch: string, owedSince: number | null): Promise<void> {
    const check = { epoch, owed_since: owedSince };
    await this.#database.sql
      .insertInto("marker_checks")
      .values({ repository_id: repositoryId, ...check })
      .onConflict((conflict) => conflict.column("repository_id").doUpdateSet(check))
      .execute();
  }

  async #begin(mayReplace: RawBuilder<boolean>): Promise<void> {
    const epoch = { id: randomUUID(), engine_run: this.#engineRun(), began_at: this.#database.now };
    await this.#database.sql
      .insertInto("epoch")
      .values({ slot: 1, ...epoch })
      .onConflict((conflict) => conflict.column("slot").doUpdateSet(epoch).where(mayReplace))
      .execute();
  }

  /**
   * The statement itself asks for it, so it holds behind a pooler too, where a failover breaks no connection. The
   * embedded database's files change only while no server has them open.
   */
  #engineRun(): RawBuilder<string> {
    return this.#database.engine.kind === "postgres"
      ? sql`concat(extract(epoch from pg_postmaster_start_time()), ' ', pg_relation_filenode('epoch'))`
      : sql`''`;
  }
}
