import { z } from "zod";
import { StateEntry, type Hold } from "../../domain/holds/repository-record.ts";
import { activeRuns, asOf, type ActiveRun } from "../../domain/runs/activity.ts";
import { Run } from "../../domain/runs/run.ts";
import { parseSubject, subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import type { Database } from "../database/database.ts";
import { parseStored } from "./stored.ts";
import { WorkingData } from "./working-data.ts";

const BlockerCounts = z.object({ v: z.literal(1), counts: z.record(z.string(), z.int()) });

/** What is going on in all repositories, for people to watch. No rule rests on it. */
export class Activity {
  readonly #database: Database;
  readonly #data: WorkingData;

  constructor(database: Database) {
    this.#database = database;
    this.#data = new WorkingData(database);
  }

  /**
   * From the records, since a queue also holds tickets of runs that were dropped. A subject with runs is on the
   * schedule, unless Planlock no longer serves its repository, and then they wait for nothing.
   */
  async runs(now: number): Promise<(ActiveRun & { subject: Subject })[]> {
    const rows = await this.#parts("runs")
      .innerJoin("schedule", "subject", "record")
      .where((row) => row.or([row("due_at", "is not", null), row("lease", "is not", null)]))
      .orderBy("record")
      .orderBy("position")
      .execute();
    return rows.flatMap(({ record, json }) => {
      const [subject, [run]] = [parseSubject(record), activeRuns([parseStored(Run, json, "A run")])];
      return subject && run ? { ...asOf(run, now), subject } : [];
    });
  }

  async holdStatuses(): Promise<Hold["status"][]> {
    const rows = await this.#parts("states").where("json", "not like", '%"hold":null%').execute();
    return rows.flatMap(({ json }) => parseStored(StateEntry, json, "A state's entry").hold?.status ?? []);
  }

  /** Blockers depend on GitHub's facts, so only a reconcile can count them. Undefined forgets the subject. */
  saveBlockers(subject: Subject, counts: Record<string, number> | undefined): Promise<void> {
    return counts === undefined
      ? this.#data.remove("blockers", subjectKey(subject))
      : this.#data.set("blockers", subjectKey(subject), JSON.stringify({ v: 1, counts }));
  }

  /** One entry for each open pull request. */
  async blockers(): Promise<Record<string, number>[]> {
    const stored = await this.#data.all("blockers");
    return stored.map(({ value }) => parseStored(BlockerCounts, value, "A count of blockers").counts);
  }

  #parts(field: string) {
    return this.#database.sql.selectFrom("record_parts").select(["record", "json"]).where("field", "=", field);
  }
}
