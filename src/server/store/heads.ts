import { inBatches, type Database } from "../database/database.ts";

export interface PullHead {
  number: number;
  head: string;
  baseRef: string;
}

/** The commit that each open pull request is on. Checks belong to commits, and this spares a list of them all. */
export class Heads {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async isEmpty(repositoryId: number): Promise<boolean> {
    return (await this.#in(repositoryId).limit(1).executeTakeFirst()) === undefined;
  }

  async of(repositoryId: number, number: number): Promise<string | undefined> {
    return (await this.#in(repositoryId).where("pull", "=", number).executeTakeFirst())?.head;
  }

  on(repositoryId: number, sha: string): Promise<PullHead[]> {
    return this.#in(repositoryId).where("head", "=", sha).execute();
  }

  /** From a list, which may be older than what a pull request's own reconcile has saved. */
  async addMissing(repositoryId: number, pulls: readonly PullHead[]): Promise<void> {
    for (const batch of inBatches(pulls.toSorted((a, b) => a.number - b.number))) {
      await this.#database.sql
        .insertInto("heads")
        .values(
          batch.map(({ number, head, baseRef }) => ({
            repository_id: repositoryId,
            pull: number,
            head,
            base_ref: baseRef,
          })),
        )
        .onConflict((conflict) => conflict.doNothing())
        .execute();
    }
  }

  async save(repositoryId: number, number: number, at: Omit<PullHead, "number"> | undefined): Promise<void> {
    const { sql } = this.#database;
    if (at === undefined) {
      await sql.deleteFrom("heads").where("repository_id", "=", repositoryId).where("pull", "=", number).execute();
      return;
    }
    const place = { head: at.head, base_ref: at.baseRef };
    await sql
      .insertInto("heads")
      .values({ repository_id: repositoryId, pull: number, ...place })
      .onConflict((conflict) => conflict.columns(["repository_id", "pull"]).doUpdateSet(place))
      .execute();
  }

  #in(repositoryId: number) {
    const heads = this.#database.sql.selectFrom("heads").select(["pull as number", "head", "base_ref as baseRef"]);
    return heads.where("repository_id", "=", repositoryId);
  }
}
