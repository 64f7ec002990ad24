import { randomUUID } from "node:crypto";
import { sql, type RawBuilder } from "kysely";
import { parseSubject, subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import { inBatches, type Database } from "../database/database.ts";
import { removeRows, unlessBusy } from "./busy-rows.ts";
import { RecentReads } from "./recent-reads.ts";
import { WorkingData } from "./working-data.ts";

const FAILURE_MEMORY_MS = 60 * 60 * 1000;

/** One server's turn to reconcile a subject. */
export interface Turn {
  subject: Subject;
  lease: string;
}

function earliest(time: number): RawBuilder<number> {
  return sql<number>`case when schedule.due_at < ${time} then schedule.due_at else ${time} end`;
}

/**
 * When each subject is next to be reconciled, and which server is at it. A wake-up during a reconcile leads to one more.
 * A subject whose server dies is due again when its lease runs out.
 */
export class Schedule {
  readonly #database: Database;
  readonly #data: WorkingData;
  readonly #leaseMs: number;

  constructor(database: Database, leaseMs: number) {
    this.#database = database;
    this.#data = new WorkingData(database);
    this.#leaseMs = leaseMs;
  }

  /** For a change on GitHub. The reconcile that follows reads everything afresh. */
  wake(subject: Subject, afterMs = 0): Promise<void> {
    return this.#database.transaction(async (inside) => {
      // This row first, as in a transaction that has made the subject due already, or the two could deadlock.
      await new Schedule(inside, this.#leaseMs).makeDue([subject], afterMs);
      await new RecentReads(new WorkingData(inside)).forget(subject);
    });
  }

  /** For a change in the records. Rows are taken in one order, so that two callers cannot wait for each other. */
  async makeDue(subjects: readonly Subject[], afterMs = 0): Promise<void> {
    const time = Math.ceil(Date.now() + afterMs);
    for (const keys of inBatches([...new Set(subjects.map(subjectKey))].toSorted())) {
      await this.#database.sql
        .insertInto("schedule")
        .values(keys.map((subject) => ({ subject, due_at: time, lease: null, free_at: 0 })))
        .onConflict((conflict) =>
          conflict
            .column("subject")
            .doUpdateSet({ due_at: time })
            .where((row) => row.or([row("schedule.due_at", "is", null), row("schedule.due_at", ">", time)])),
        )
        .execute();
    }
  }

  /** Begins a reconcile of the subject that has been due for longest, if there is one that no server is at. */
  async takeTurn(): Promise<Turn | undefined> {
    const { sql: queries, now } = this.#database;
    const isDue = sql<boolean>`free_at <= ${now} and (due_at <= ${Date.now()} or lease is not null)`;
    const next = queries
      .selectFrom("schedule")
      .select("subject")
      .where(isDue)
      .orderBy(sql`coalesce(due_at, 0)`);
    const lease = randomUUID();
    const taken = await queries
      .updateTable("schedule")
      .set({ due_at: null, lease, free_at: this.#after(this.#leaseMs) })
      .where("subject", "=", next.limit(1).modifyEnd(unlessBusy(this.#database)))
      .returning("subject")
      .executeTakeFirst();
    const subject = taken && parseSubject(taken.subject);
    return subject && { subject, lease };
  }

  async renewTurns(turns: readonly Turn[]): Promise<void> {
    for (const turn of turns)
      await this.#during(turn)
        .set({ free_at: this.#after(this.#leaseMs) })
        .execute();
  }

  /**
   * No reconcile of the subject begins within `pauseMs`, whatever wakes it. A turn that has outlasted its lease may have
   * written older news over its successor's, so one more reconcile follows it.
   */
  async endTurn(turn: Turn, nextAt: number | undefined, pauseMs = 0): Promise<void> {
    const due = nextAt === undefined ? {} : { due_at: earliest(Math.ceil(nextAt)) };
    const { numUpdatedRows } = await this.#during(turn)
      .set({ lease: null, free_at: pauseMs === 0 ? 0 : this.#after(pauseMs), ...due })
      .executeTakeFirstOrThrow();
    if (numUpdatedRows === 0n) await this.makeDue([turn.subject]);
  }

  async isReconciling(subject: Subject): Promise<boolean> {
    const row = this.#database.sql.selectFrom("schedule").select("lease").where("subject", "=", subjectKey(subject));
    return typeof (await row.executeTakeFirst())?.lease === "string";
  }

  /** Removes the rows that say nothing any more. */
  prune(): Promise<void> {
    const isSpent = sql<boolean>`due_at is null and lease is null and free_at <= ${this.#database.now}`;
    return removeRows(this.#database, "schedule", ["subject"], isSpent);
  }

  /** Asks for a reconcile after `afterMs`, however many others come first. */
  lookAgain(subject: Subject, afterMs: number): Promise<void> {
    return this.#data.set("look-again", subjectKey(subject), String(Date.now() + afterMs), afterMs);
  }

  async lookAgainAt(subject: Subject): Promise<number | undefined> {
    const time = await this.#data.get("look-again", subjectKey(subject));
    return time === undefined ? undefined : Number(time);
  }

  /** How many reconciles in a row have failed, this one included. Only the server whose turn it is counts. */
  async countFailure(subject: Subject): Promise<number> {
    const failures = (await this.#failures(subject)) + 1;
    await this.#data.set(`setbacks ${subjectKey(subject)}`, "failures", String(failures), FAILURE_MEMORY_MS);
    return failures;
  }

  /** For how many milliseconds its reconciles have found GitHub lagging, this one included. */
  async laggingFor(subject: Subject): Promise<number> {
    const scope = `setbacks ${subjectKey(subject)}`;
    await this.#data.add(scope, "lagging", String(Date.now()), FAILURE_MEMORY_MS);
    return Date.now() - Number((await this.#data.get(scope, "lagging")) ?? Date.now());
  }

  async isFailing(subject: Subject, times = 1): Promise<boolean> {
    return (await this.#failures(subject)) >= times;
  }

  clearFailures(subject: Subject): Promise<void> {
    return this.#data.clear(`setbacks ${subjectKey(subject)}`);
  }

  async #failures(subject: Subject): Promise<number> {
    return Number((await this.#data.get(`setbacks ${subjectKey(subject)}`, "failures")) ?? 0);
  }

  #after(durationMs: number): RawBuilder<number> {
    return sql<number>`${this.#database.now} + ${Math.ceil(durationMs)}`;
  }

  #during({ subject, lease }: Turn) {
    return this.#database.sql
      .updateTable("schedule")
      .where("subject", "=", subjectKey(subject))
      .where("lease", "=", lease);
  }
}
