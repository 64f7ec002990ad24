import { randomUUID } from "node:crypto";
import { isSame } from "../../domain/collections/json.ts";
import { allHolds, type RepositoryRecord } from "../../domain/holds/repository-record.ts";
import { stateOf, type Run } from "../../domain/runs/run.ts";
import type { Decision, Records } from "../../domain/subjects/draft.ts";
import {
  pullSubject,
  subjectKey,
  type PullSubject,
  type Subject,
  type SubjectKind,
  type SubjectOf,
} from "../../domain/subjects/subject.ts";
import { hasEnded, type RecordOf, type SubjectRecord } from "../../domain/subjects/subject-record.ts";
import type { Database } from "../database/database.ts";
import type { AuditLog } from "./audit-log.ts";
import { expiredRecords, removeExpired } from "./ended-records.ts";
import type { Loaded, RecordCaches } from "./record-cache.ts";
import { followRecord, wakeConcerned, type Followers } from "./record-effects.ts";
import { RecordRows } from "./record-rows.ts";
import { partsAround, partsOfState } from "./run-parts.ts";
import { StoredRecord } from "./stored-record.ts";

export interface Transacted<Kind extends SubjectKind, Result> {
  before: Records<Kind>;
  after: Result;
}

export type Transition<Kind extends SubjectKind, Result> = (records: Records<Kind>) => Result;

/** `Store.transaction`, with the parts that a decision writes to. */
type Transaction = <Result>(
  repositoryId: number,
  work: (inside: Followers & { records: RecordStore; audit: AuditLog }) => Promise<Result>,
) => Promise<Result>;

function recordsOf<Kind extends SubjectKind>(
  subject: SubjectOf<Kind>,
  own: Loaded<RecordOf<Kind>>,
  shared: Loaded<RepositoryRecord>,
): Records<Kind> {
  // A new database must never read as "nothing is held".
  if (shared.stamp === undefined) throw new Error("The repository's holds have to be rebuilt from GitHub first.");
  return { subject, record: own.value, repoRecord: shared.value, seed: randomUUID() };
}

/** Subjects' and repositories' records. What it hands out is frozen. */
export class RecordStore {
  readonly #database: Database;
  readonly #caches: RecordCaches;
  readonly #transaction: Transaction;

  constructor(database: Database, caches: RecordCaches, transaction: Transaction) {
    this.#database = database;
    this.#caches = caches;
    this.#transaction = transaction;
  }

  async record<Kind extends SubjectKind>(subject: SubjectOf<Kind>): Promise<RecordOf<Kind>> {
    return (await this.#own<Kind>(subject).read()).value;
  }

  async repoRecord(repositoryId: number): Promise<RepositoryRecord | undefined> {
    const { stamp, value } = await this.#shared(repositoryId).read();
    return stamp === undefined ? undefined : value;
  }

  hasRepoRecord(repositoryId: number): Promise<boolean> {
    return this.#shared(repositoryId).exists();
  }

  /** The record with its repository record, as they were at one moment. */
  current(subject: PullSubject): Promise<Records> {
    return this.#transaction(subject.repositoryId, async ({ records }) =>
      recordsOf<"pull">(
        subject,
        await records.#own(subject).read(),
        await records.#shared(subject.repositoryId).read(),
      ),
    );
  }

  async run(subject: Subject, runId: string): Promise<Run | undefined> {
    return (await this.#own(subject).readSome([{ field: "runs", name: runId }])).value.runs[0];
  }

  /** The record with only what a claim of this run reads. It costs the same however many stacks the subject has. */
  async aroundRun(subject: Subject, run: Run): Promise<SubjectRecord> {
    return (await this.#own(subject).readSome(partsAround(subject, run))).value;
  }

  /** Does nothing if another server was first. The holders are woken, to find out what has become of them. */
  adoptRepoRecord(repositoryId: number, repoRecord: RepositoryRecord): Promise<void> {
    return this.#transaction(repositoryId, async ({ records, schedule }) => {
      if (await records.hasRepoRecord(repositoryId)) return;
      await records.#shared(repositoryId).create(repoRecord);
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
    return this.#transaction(subject.repositoryId, async (store) => {
      const [own, shared] = [store.records.#own<Kind>(subject), store.records.#shared(subject.repositoryId)];
      const [ownRead, sharedRead] = [await own.read(), await shared.read()];
      const before = recordsOf<Kind>(subject, ownRead, sharedRead);
      const result = transition(before);
      const written = await own.write(ownRead, result.record, hasEnded(result.record));
      const { value: repoRecord } = await shared.write(sharedRead, result.repoRecord, false);
      await followRecord(store, subject, before.record, written);
      await wakeConcerned(store, subject, before.repoRecord, repoRecord);
      await store.audit.append(subject.repositoryId, result.audit);
      return { before, after: { ...result, record: written.value, repoRecord } };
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
      const [own, shared, state] = [records.#own(subject), records.#shared(subject.repositoryId), stateOf(run)];
      const ownRead = await own.readSome(partsAround(subject, run));
      const sharedRead = await (state === undefined ? shared.read() : shared.readSome(partsOfState(state)));
      const before = recordsOf<SubjectKind>(subject, ownRead, sharedRead);
      const result = transition(before);
      if (result.audit.length > 0 || !isSame(result.repoRecord, before.repoRecord))
        throw new Error(`A change to one run of ${subjectKey(subject)} also changed the holds or the audit log.`);
      return { before, after: { ...result, record: await own.writeSome(ownRead, result.record) } };
    });
  }

  /** Removes the records that ended long ago, with their watches, plans' changes and forgotten commands. */
  async prune(now: number): Promise<void> {
    for (let batch; (batch = await expiredRecords(this.#database, now)).length > 0;) {
      for (const { key, repositoryId } of batch) {
        await this.#transaction(repositoryId, async ({ records }) =>
          removeExpired(records.#database, key, await records.repoRecord(repositoryId), now),
        );
      }
    }
  }

  #own<Kind extends SubjectKind>(subject: SubjectOf<Kind>): StoredRecord<RecordOf<Kind>> {
    const kind: Kind = subject.kind;
    const rows = new RecordRows(this.#database, subjectKey(subject), subject.repositoryId);
    return new StoredRecord(rows, this.#caches.subjects[kind]);
  }

  #shared(repositoryId: number): StoredRecord<RepositoryRecord> {
    const rows = new RecordRows(this.#database, `${repositoryId}:repository`, repositoryId);
    return new StoredRecord(rows, this.#caches.repositories);
  }
}
