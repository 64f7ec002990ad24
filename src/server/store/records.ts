import { randomUUID } from "node:crypto";
import { allHolds, holdsOf, type RepositoryRecord } from "../../domain/holds/repository-record.ts";
import { plansOf } from "../../domain/plans/entry.ts";
import { stateOf, type Run } from "../../domain/runs/run.ts";
import type { Decision, Records } from "../../domain/subjects/draft.ts";
import {
  parseSubject,
  pullSubject,
  subjectKey,
  type PullSubject,
  type Subject,
  type SubjectKind,
  type SubjectOf,
} from "../../domain/subjects/subject.ts";
import { hasEnded, type RecordOf, type SubjectRecord } from "../../domain/subjects/subject-record.ts";
import type { Database } from "../database/database.ts";
import { LAYOUTS, REPOSITORY_LAYOUT, type PartName } from "./record-parts.ts";
import { RecordCache, RecordRows, type Loaded } from "./record-rows.ts";
import type { Store } from "./store.ts";
import { repoRecordChanges, WATCHED_FIELDS } from "./watches.ts";

/** Longer than GitHub will redeliver a webhook for, so that an old command is still known. */
const KEEP_ENDED_MS = 30 * 24 * 60 * 60 * 1000;
const PRUNED_AT_ONCE = 200;

export interface RecordCaches {
  subjects: { [Kind in SubjectKind]: RecordCache<RecordOf<Kind>> };
  repositories: RecordCache<RepositoryRecord>;
}

export function recordCaches(): RecordCaches {
  return {
    subjects: {
      pull: new RecordCache(LAYOUTS.pull),
      drift: new RecordCache(LAYOUTS.drift),
      "merge-queue": new RecordCache(LAYOUTS["merge-queue"]),
      base: new RecordCache(LAYOUTS.base),
    },
    repositories: new RecordCache(REPOSITORY_LAYOUT),
  };
}

export interface Transacted<Kind extends SubjectKind, Result> {
  before: Records<Kind>;
  after: Result;
}

export type Transition<Kind extends SubjectKind, Result> = (records: Records<Kind>) => Result;

function shownPlanIds(record: SubjectRecord): string[] {
  return "entries" in record && !hasEnded(record) ? plansOf(record).map(({ id }) => id) : [];
}

function missing<Item>(before: readonly Item[], after: readonly Item[]): Item[] {
  const kept = new Set(after);
  return before.filter((item) => !kept.has(item));
}

/** Subjects' and repositories' records. What it hands out is frozen. */
export class RecordStore {
  readonly #database: Database;
  readonly #caches: RecordCaches;
  readonly #transaction: Store["transaction"];

  constructor(database: Database, caches: RecordCaches, transaction: Store["transaction"]) {
    this.#database = database;
    this.#caches = caches;
    this.#transaction = transaction;
  }

  async record<Kind extends SubjectKind>(subject: SubjectOf<Kind>): Promise<RecordOf<Kind>> {
    return (await this.#rowsOf<Kind>(subject).read()).value;
  }

  async repoRecord(repositoryId: number): Promise<RepositoryRecord | undefined> {
    const { stamp, value } = await this.#repositoryRows(repositoryId).read();
    return stamp === undefined ? undefined : value;
  }

  async hasRepoRecord(repositoryId: number): Promise<boolean> {
    return (await this.#repositoryRows(repositoryId).stamp()) !== undefined;
  }

  /** The record with its repository record, as they were at one moment. */
  current(subject: PullSubject): Promise<Records> {
    return this.#transaction(subject.repositoryId, async ({ records }) => (await records.#read(subject)).before);
  }

  async run(subject: Subject, runId: string): Promise<Run | undefined> {
    return (await this.#rowsOf(subject).readSome([{ field: "runs", name: runId }])).value.runs[0];
  }

  /**
   * The record with only where its subject stands, one run, and that run's stack and inputs. It costs the same however
   * many stacks the subject has.
   */
  async aroundRun(subject: Subject, run: Run): Promise<SubjectRecord> {
    return (await this.#readAround(subject, run)).value;
  }

  /** Does nothing if another server was first. The holders are woken, to find out what has become of them. */
  adoptRepoRecord(repositoryId: number, repoRecord: RepositoryRecord): Promise<void> {
    return this.#transaction(repositoryId, async ({ records, schedule }) => {
      const rows = records.#repositoryRows(repositoryId);
      const earlier = await rows.read();
      if (earlier.stamp !== undefined) return;
      await rows.write(earlier, repoRecord, false);
      await schedule.makeDue(allHolds(repoRecord).map(({ hold }) => pullSubject(repositoryId, hold.pull)));
    });
  }

  /**
   * Saves a pure transition with its audit events, and wakes everyone whom it concerns, in one transaction. Those of
   * one repository take turns, so no decision rests on holds that have changed since it read them.
   */
  transact<Kind extends SubjectKind, Result extends Decision<Kind>>(
    subject: SubjectOf<Kind>,
    transition: Transition<Kind, Result>,
  ): Promise<Transacted<Kind, Result>> {
    const { repositoryId } = subject;
    return this.#transaction(repositoryId, async (store) => {
      const { records } = store;
      const { before, own, shared } = await records.#read<Kind>(subject);
      const result = transition(before);
      const saved = await records.#rowsOf<Kind>(subject).write(own, result.record, hasEnded(result.record));
      const { value: repoRecord } = await records.#repositoryRows(repositoryId).write(shared, result.repoRecord, false);
      const [earlier, record]: [SubjectRecord, SubjectRecord] = [before.record, saved.value];
      if (WATCHED_FIELDS.some((field) => saved.changed.has(field))) await store.watches.save(subject, record);
      if (saved.changed.size > 0)
        await store.runResults.dropChanges(missing(shownPlanIds(earlier), shownPlanIds(record)));
      if (saved.changed.has("commands") && earlier.kind === "pull" && record.kind === "pull") {
        const [had, has] = [earlier.commands.map(({ id }) => id), record.commands.map(({ id }) => id)];
        await store.inbox.forget(subject, missing(had, has));
      }
      const { topics, holders } = repoRecordChanges(before.repoRecord, repoRecord);
      const concerned = [
        ...(await store.watches.watching(repositoryId, topics)),
        ...holders.map((pull) => pullSubject(repositoryId, pull)),
      ];
      await store.schedule.makeDue(concerned.filter((other) => subjectKey(other) !== subjectKey(subject)));
      await store.audit.append(repositoryId, result.audit);
      return { before, after: { ...result, record: saved.value, repoRecord } };
    });
  }

  /**
   * As `transact`, for a transition that changes or drops one run and nothing else. It is given `aroundRun`, and a
   * repository record with only that run's state. A discovery is about every state, and so gets them all.
   */
  transactRun<Result extends Decision<SubjectKind>>(
    subject: Subject,
    run: Run,
    transition: Transition<SubjectKind, Result>,
  ): Promise<Transacted<SubjectKind, Result>> {
    return this.#transaction(subject.repositoryId, async ({ records }) => {
      const [state, repository] = [stateOf(run), records.#repositoryRows(subject.repositoryId)];
      const own = await records.#readAround(subject, run);
      const shared = await (state === undefined
        ? repository.read()
        : repository.readSome([
            { field: "since", name: "" },
            { field: "states", name: state },
          ]));
      const before = recordsOf<SubjectKind>(subject, own, shared);
      const result = transition(before);
      return { before, after: { ...result, record: await records.#rowsOf(subject).writeSome(own, result.record) } };
    });
  }

  /** Removes a batch of the records that ended long ago. One whose pull request still holds a state gets more time. */
  async prune(now: number): Promise<number> {
    const isOld = ["ended_at", "<", now - KEEP_ENDED_MS] as const;
    const old = this.#database.sql.selectFrom("records").select(["key", "repository_id"]);
    const rows = await old
      .where(...isOld)
      .limit(PRUNED_AT_ONCE)
      .execute();
    for (const { key, repository_id: repositoryId } of rows) {
      await this.#transaction(repositoryId, async ({ records }) => {
        const [subject, repoRecord] = [parseSubject(key), await records.repoRecord(repositoryId)];
        const holding = subject?.kind === "pull" && repoRecord && holdsOf(repoRecord, subject.number).length > 0;
        const { sql } = records.#database;
        await (
          holding
            ? sql
                .updateTable("records")
                .set({ ended_at: now })
                .where("key", "=", key)
                .where(...isOld)
            : sql
                .deleteFrom("records")
                .where("key", "=", key)
                .where(...isOld)
        ).execute();
      });
    }
    return rows.length;
  }

  #rowsOf<Kind extends SubjectKind>(subject: SubjectOf<Kind>): RecordRows<RecordOf<Kind>> {
    const kind: Kind = subject.kind;
    return new RecordRows(this.#database, this.#caches.subjects[kind], subjectKey(subject), subject.repositoryId);
  }

  #repositoryRows(repositoryId: number): RecordRows<RepositoryRecord> {
    return new RecordRows(this.#database, this.#caches.repositories, `${repositoryId}:repository`, repositoryId);
  }

  async #read<Kind extends SubjectKind>(
    subject: SubjectOf<Kind>,
  ): Promise<{ before: Records<Kind>; own: Loaded<RecordOf<Kind>>; shared: Loaded<RepositoryRecord> }> {
    const own = await this.#rowsOf<Kind>(subject).read();
    const shared = await this.#repositoryRows(subject.repositoryId).read();
    return { before: recordsOf<Kind>(subject, own, shared), own, shared };
  }

  #readAround(subject: Subject, run: Run): Promise<Loaded<SubjectRecord>> {
    const state = stateOf(run);
    const names: PartName[] = [
      { field: subject.kind === "pull" ? "revision" : "head", name: "" },
      { field: "runs", name: run.id },
      ...(state === undefined ? [] : [{ field: "entries", name: state }]),
      ...Object.values("given" in run.task ? run.task.given : {}).map((name) => ({ field: "values", name })),
    ];
    return this.#rowsOf(subject).readSome(names);
  }
}

function recordsOf<Kind extends SubjectKind>(
  subject: SubjectOf<Kind>,
  own: Loaded<RecordOf<Kind>>,
  shared: Loaded<RepositoryRecord>,
): Records<Kind> {
  // A new database must never read as "nothing is held".
  if (shared.stamp === undefined) throw new Error("The repository's holds have to be rebuilt from GitHub first.");
  return { subject, record: own.value, repoRecord: shared.value, seed: randomUUID() };
}
