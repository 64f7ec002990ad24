import { AppliedVersion } from "../../domain/applies/versions.ts";
import type { Database } from "../database/database.ts";
import { parseStored } from "./stored.ts";

const KEPT_FOR_EACH_STATE = 50;

function parsed(rows: readonly { json: string }[]): AppliedVersion[] {
  return rows.map(({ json }) => parseStored(AppliedVersion, json, "An applied version"));
}

/** Each state's applied versions. They name commits and digests, and hold no values. */
export class Versions {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Inside the repository's transaction. */
  async add(repositoryId: number, version: AppliedVersion): Promise<void> {
    const [{ sql }, { state }] = [this.#database, version];
    const serial = ((await this.#of(repositoryId, state).limit(1).executeTakeFirst())?.serial ?? 0) + 1;
    await sql
      .insertInto("versions")
      .values({ repository_id: repositoryId, state, serial, json: JSON.stringify(version) })
      .execute();
    const ofState = sql.deleteFrom("versions").where("repository_id", "=", repositoryId).where("state", "=", state);
    await ofState.where("serial", "<=", serial - KEPT_FOR_EACH_STATE).execute();
  }

  /** One for each state. */
  async latest(repositoryId: number): Promise<AppliedVersion[]> {
    const newest = this.#database.sql
      .selectFrom("versions")
      .select((row) => ["state", row.fn.max("serial").as("serial")])
      .where("repository_id", "=", repositoryId)
      .groupBy("state");
    return parsed(
      await this.#database.sql
        .selectFrom("versions")
        .innerJoin(newest.as("newest"), (join) =>
          join.onRef("newest.state", "=", "versions.state").onRef("newest.serial", "=", "versions.serial"),
        )
        .select("json")
        .where("repository_id", "=", repositoryId)
        .execute(),
    );
  }

  /** Newest first. */
  async of(repositoryId: number, state: string): Promise<AppliedVersion[]> {
    return parsed(await this.#of(repositoryId, state).execute());
  }

  #of(repositoryId: number, state: string) {
    const versions = this.#database.sql.selectFrom("versions").select(["serial", "json"]);
    return versions.where("repository_id", "=", repositoryId).where("state", "=", state).orderBy("serial", "desc");
  }
}
