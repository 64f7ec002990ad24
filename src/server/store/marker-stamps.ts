import { inBatches, type Database } from "../database/database.ts";

const DAY_MS = 24 * 60 * 60 * 1000;
/** A marker that is this much older than the newest stamp was on GitHub at an earlier check, and counts as known. */
const COMPARED_FOR_MS = 7 * DAY_MS;
const KEEP_MS = COMPARED_FOR_MS + DAY_MS;

export interface Stamped {
  stamp: string;
  at: number;
}

/**
 * A marker's stamp is saved with the decision that makes it, before the marker is written to GitHub. So a signed marker
 * with another stamp proves that the database has lost something, and no crash leaves one.
 */
export class MarkerStamps {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Only for a repository that has been checked: the newest stamp says until when nothing was missed. */
  async add(repositoryId: number, markers: readonly Stamped[]): Promise<void> {
    if (markers.length === 0) return;
    const { sql } = this.#database;
    for (const batch of inBatches(markers)) {
      await sql
        .insertInto("marker_stamps")
        .values(batch.map(({ stamp, at }) => ({ repository_id: repositoryId, stamp, made_at: at })))
        .onConflict((conflict) => conflict.doNothing())
        .execute();
    }
    const newest = markers.reduce((latest, { at }) => Math.max(latest, at), 0);
    const ofRepository = sql.deleteFrom("marker_stamps").where("repository_id", "=", repositoryId);
    await ofRepository.where("made_at", "<", newest - KEEP_MS).execute();
  }

  /** 0 if there is none. */
  async newestAt(repositoryId: number): Promise<number> {
    const newest = this.#stamps(repositoryId).orderBy("made_at", "desc").limit(1);
    return (await newest.executeTakeFirst())?.made_at ?? 0;
  }

  /** No marker from before this time is compared. */
  async horizon(repositoryId: number): Promise<number> {
    return (await this.newestAt(repositoryId)) - COMPARED_FOR_MS;
  }

  /** The stamps of those that this database has not made. */
  async unknown(repositoryId: number, markers: readonly Stamped[]): Promise<Set<string>> {
    if (markers.length === 0) return new Set();
    const horizon = await this.horizon(repositoryId);
    const stamps = new Set(markers.flatMap(({ stamp, at }) => (at < horizon ? [] : stamp)));
    for (const batch of inBatches([...stamps]))
      for (const { stamp } of await this.#stamps(repositoryId).where("stamp", "in", batch).execute())
        stamps.delete(stamp);
    return stamps;
  }

  #stamps(repositoryId: number) {
    const all = this.#database.sql.selectFrom("marker_stamps").select(["stamp", "made_at"]);
    return all.where("repository_id", "=", repositoryId);
  }
}
