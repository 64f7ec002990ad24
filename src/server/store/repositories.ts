import { z } from "zod";
import { Repository } from "../../domain/stacks/repository.ts";
import type { Database } from "../database/database.ts";
import { parseStored } from "./stored.ts";
import { WorkingData } from "./working-data.ts";

const StoredRepository = Repository.extend({ v: z.literal(1) });

/** A sweep's last look into a repository: what the list of repositories showed then, and whether one more is owed. */
const Visit = z.object({
  shown: z.string(),
  at: z.number(),
  again: z.boolean(),
  /** The latest update to an open pull request that it saw, by GitHub's clock. */
  updatedAt: z.number().optional(),
});
export type Visit = z.infer<typeof Visit>;
const StoredVisits = z.object({ v: z.literal(1), visits: z.record(z.string(), Visit) });

/** Everything else is keyed by a repository's id, which survives a rename. This holds its current name. */
export class Repositories {
  readonly #database: Database;
  readonly #data: WorkingData;

  constructor(database: Database) {
    this.#database = database;
    this.#data = new WorkingData(database);
  }

  /** Every webhook says it again, so it writes only what has changed. */
  async remember(repository: Repository): Promise<void> {
    const [{ id }, name] = [repository, `${repository.owner}/${repository.name}`.toLowerCase()];
    const json = JSON.stringify(StoredRepository.parse({ v: 1, ...repository }));
    const known = await this.#database.sql
      .selectFrom("repository_names")
      .innerJoin("repositories", "id", "repository_id")
      .select("json")
      .where("name", "=", name)
      .executeTakeFirst();
    if (known?.json === json) return;
    await this.#database.transaction(async ({ sql }) => {
      await sql
        .insertInto("repositories")
        .values({ id, json })
        .onConflict((conflict) => conflict.column("id").doUpdateSet({ json }))
        .execute();
      await sql
        .insertInto("repository_names")
        .values({ name, repository_id: id })
        .onConflict((conflict) => conflict.column("name").doUpdateSet({ repository_id: id }))
        .execute();
    });
  }

  async byId(id: number): Promise<Repository | undefined> {
    const row = await this.#database.sql
      .selectFrom("repositories")
      .select("json")
      .where("id", "=", id)
      .executeTakeFirst();
    return row && parseStored(StoredRepository, row.json, "A repository");
  }

  async all(): Promise<Repository[]> {
    const rows = await this.#database.sql.selectFrom("repositories").select("json").orderBy("id").execute();
    return rows.map(({ json }) => parseStored(StoredRepository, json, "A repository"));
  }

  async idOf(fullName: string): Promise<number | undefined> {
    const names = this.#database.sql.selectFrom("repository_names").select("repository_id");
    return (await names.where("name", "=", fullName.toLowerCase()).executeTakeFirst())?.repository_id;
  }

  /** How each open pull request looked to the last sweep. Losing this only wakes them all. */
  async lastSwept(id: number): Promise<Set<string>> {
    return new Set((await this.#data.get("swept", String(id)))?.split("\n"));
  }

  saveSwept(id: number, fingerprints: readonly string[], keepMs: number): Promise<void> {
    return this.#data.set("swept", String(id), fingerprints.join("\n"), keepMs);
  }

  /** By repository id. Losing these only has the next sweep visit them all. */
  async lastVisits(installationId: number): Promise<Record<string, Visit>> {
    const json = await this.#data.get("visits", String(installationId));
    return json === undefined ? {} : parseStored(StoredVisits, json, "A sweep's visits").visits;
  }

  saveVisits(installationId: number, visits: Record<string, Visit>, keepMs: number): Promise<void> {
    return this.#data.set("visits", String(installationId), JSON.stringify({ v: 1, visits }), keepMs);
  }
}
