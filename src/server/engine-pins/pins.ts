import type { EngineChoice } from "../../domain/stacks/engine.ts";
import type { AcceptRequest, EnginePin } from "../../protocol/operator-api/engine-pins.ts";
import type { FoundRelease } from "../../protocol/runs/engine-pins.ts";
import type { Database } from "../database/database.ts";

/** The checksums of the engines' releases. They are here, so that neither a new worker nor a pruned cache forgets one. */
export class EnginePins {
  readonly #sql: Database["sql"];

  constructor(database: Database) {
    this.#sql = database.sql;
  }

  /**
   * Gives the checksum that counts for `found.platform`. The first to be offered stays. All platforms are pinned in one
   * statement, so that one which comes into use later cannot be given a replaced release.
   */
  async pin({ source, type }: Pick<EngineChoice, "source" | "type">, found: FoundRelease): Promise<string> {
    const release = { source: source.toLowerCase(), type, version: found.version };
    const pinned = this.#sql
      .selectFrom("engine_pins")
      .select("sha256")
      .where((row) => row.and({ ...release, platform: found.platform }));
    const known = await pinned.executeTakeFirst();
    if (known !== undefined) return known.sha256;
    const sums = new Map([...found.others, found].map(({ platform, sha256 }) => [platform, sha256]));
    // In one order, or two first uses could wait for each other's rows.
    const rows = [...sums]
      .toSorted(([first], [second]) => (first < second ? -1 : 1))
      .map(([platform, sha256]) => ({ ...release, platform, sha256, pinned_at: Date.now(), accepted_by: null }));
    await this.#sql
      .insertInto("engine_pins")
      .values(rows)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return (await pinned.executeTakeFirstOrThrow()).sha256;
  }

  /** False when there is no such pin, so that a typing error does not pass for an acceptance. */
  async accept({ source, type, version, platform, sha256, by }: AcceptRequest): Promise<boolean> {
    const changed = await this.#sql
      .updateTable("engine_pins")
      .set({ sha256, pinned_at: Date.now(), accepted_by: by })
      .where((row) => row.and({ source: source.toLowerCase(), type, version, platform }))
      .returning("platform")
      .execute();
    return changed.length > 0;
  }

  async all(): Promise<EnginePin[]> {
    const pins = this.#sql.selectFrom("engine_pins").selectAll();
    const rows = await pins.orderBy("source").orderBy("version").orderBy("type").orderBy("platform").execute();
    return rows.map(({ pinned_at: pinnedAt, accepted_by: acceptedBy, ...pin }) => ({ ...pin, pinnedAt, acceptedBy }));
  }
}
