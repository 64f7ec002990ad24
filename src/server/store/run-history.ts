import { sql } from "kysely";
import { z } from "zod";
import { RunSummary } from "../../domain/runs/run-history.ts";
import { subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import type { Database } from "../database/database.ts";
import { removeRows } from "./busy-rows.ts";
import { parseStored } from "./stored.ts";

/** Of one subject. Older runs can still be opened by their ids. */
const MAX_LISTED = 2000;

const Entry = RunSummary.extend({ v: z.literal(1), pull: z.int().nullable() });
export type RunHistoryEntry = z.infer<typeof Entry>;

/** Says whose a run is. A log is stored under its run's id alone, so the console opens none that is not found here. */
export class RunHistory {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async save(subject: Subject, runs: readonly RunSummary[], keepMs: number): Promise<void> {
    const pull = subject.kind === "pull" ? subject.number : null;
    for (const run of runs) {
      const json = JSON.stringify({ v: 1, pull, ...run });
      const latest = { started_at: run.startedAt, json, expires_at: Date.now() + keepMs };
      await this.#database.sql
        .insertInto("run_history")
        .values({ repository_id: subject.repositoryId, run_id: run.id, subject: subjectKey(subject), ...latest })
        .onConflict((conflict) => conflict.columns(["repository_id", "run_id"]).doUpdateSet(latest))
        .execute();
    }
  }

  async find(repositoryId: number, runId: string): Promise<RunHistoryEntry | undefined> {
    const row = await this.#kept()
      .where("repository_id", "=", repositoryId)
      .where("run_id", "=", runId)
      .executeTakeFirst();
    return row && parseStored(Entry, row.json, "A run's record");
  }

  /** Newest first. */
  async of(subject: Subject): Promise<RunHistoryEntry[]> {
    const ofSubject = this.#kept().where("subject", "=", subjectKey(subject));
    const rows = await ofSubject.orderBy("started_at", "desc").orderBy("run_id", "desc").limit(MAX_LISTED).execute();
    return rows.map(({ json }) => parseStored(Entry, json, "A run's record"));
  }

  prune(now: number): Promise<void> {
    return removeRows(this.#database, "run_history", ["repository_id", "run_id"], sql`expires_at <= ${now}`);
  }

  #kept() {
    return this.#database.sql.selectFrom("run_history").select("json").where("expires_at", ">", Date.now());
  }
}
