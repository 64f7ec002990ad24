import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { z } from "zod";
import { frozen } from "../../domain/collections/json.ts";
import { allHolds, RepositoryRecord } from "../../domain/holds/repository-record.ts";
import type { Decision, Records } from "../../domain/subjects/draft.ts";
import {
  parseSubject,
  pullSubject,
  subjectKey,
  type Subject,
  type PullSubject,
  type SubjectKind,
  type SubjectOf,
} from "../../domain/subjects/subject.ts";
import type { RecordOf } from "../../domain/subjects/subject-record.ts";
import type { AuditLog } from "./audit-log.ts";
import { KEYS, type Write } from "./keys.ts";
import { emptyStored, fromStored, StoredRecord, toStored } from "./record-format.ts";
import { recordAsStored, recordJson } from "./record-parts.ts";
import { recordWrites, expiryWrite, mayExpire } from "./record-writes.ts";
import { wakeWrite } from "./schedule.ts";
import { READ_STAMPED, StampedRecords, StampedReply } from "./stamped.ts";
import { asStored } from "./stored.ts";
import { EVERYONE, repoRecordChanges, WAKE_WATCHERS } from "./watch.ts";
import { flatten, runWrites } from "./writes.ts";

const MAX_CONFLICTS = 100;

const COMMIT = `${WAKE_WATCHERS}
if (redis.call('HGET', KEYS[1], 'stamp') or '') ~= ARGV[1] then return 0 end
if (redis.call('HGET', KEYS[2], 'stamp') or '') ~= ARGV[2] then return 0 end
if ARGV[6] ~= 'any' and '=' .. (redis.call('GET', KEYS[5]) or '') ~= ARGV[6] then return 0 end
wake_watchers(KEYS[3], KEYS[4], ARGV[3], cjson.decode(ARGV[4]), ARGV[5])
${runWrites(7)}`;

const OneReply = z.tuple([StampedReply]);
const TwoReplies = z.tuple([StampedReply, StampedReply]);

export interface Transacted<Kind extends SubjectKind, Result> {
  before: Records<Kind>;
  after: Result;
}

/**
 * Records and repository records, changed only by compare-and-set over both, and over the audit log's head when there
 * are events. What it hands out is frozen.
 */
export class RecordStore {
  readonly #redis: Redis;
  readonly #audit: AuditLog;
  readonly #records = new StampedRecords(StoredRecord, recordJson);
  readonly #converted = new WeakMap<StoredRecord, { [Kind in SubjectKind]?: RecordOf<Kind> }>();
  readonly #repoRecords = new StampedRecords(RepositoryRecord);

  constructor(redis: Redis, audit: AuditLog) {
    this.#redis = redis;
    this.#audit = audit;
  }

  async record<Kind extends SubjectKind>(subject: SubjectOf<Kind>): Promise<RecordOf<Kind>> {
    return this.#convert<Kind>(
      subject.kind,
      (await this.#readOne(this.#records, KEYS.record(subject))) ?? emptyStored(),
    );
  }

  repoRecord(repositoryId: number): Promise<RepositoryRecord | undefined> {
    return this.#readOne(this.#repoRecords, KEYS.repoRecord(repositoryId));
  }

  /** The record with its repository record, to look at and not to change. */
  async current(subject: PullSubject): Promise<Pick<Records, "record" | "repoRecord">> {
    return (await this.#read(subject)).before;
  }

  async hasRepoRecord(repositoryId: number): Promise<boolean> {
    return (await this.#redis.exists(KEYS.repoRecord(repositoryId))) === 1;
  }

  /** Does nothing if another server was first. The holders are woken, to find out what has become of them. */
  async adoptRepoRecord(repositoryId: number, repoRecord: RepositoryRecord): Promise<void> {
    const key = KEYS.repoRecord(repositoryId);
    const wakes = allHolds(repoRecord).map(({ hold }) => wakeWrite(pullSubject(repositoryId, hold.pull)));
    const { write } = this.#repoRecords.prepareWrite(key, repoRecord);
    await this.#commit([key, key, KEYS.watchers(repositoryId), key], ["", ""], [], "", [write, ...wakes]);
  }

  /** All of them, or those that watch a topic. */
  async openSubjects(repositoryId: number, topic = EVERYONE): Promise<Subject[]> {
    const key = KEYS.watchers(repositoryId);
    const fields =
      topic === EVERYONE
        ? await this.#redis.hkeys(key)
        : Object.entries(await this.#redis.hgetall(key)).flatMap(([field, list]) =>
            list.includes(topic) ? field : [],
          );
    return fields.flatMap((field) => parseSubject(field) ?? []);
  }

  /**
   * Runs a pure transition until it meets no conflict. Its audit events, the writes that `alongside` adds, and
   * the wake-up of everyone whom it concerns are stored with it or not at all.
   */
  async transact<Kind extends SubjectKind, Result extends Decision<Kind>>(
    subject: SubjectOf<Kind>,
    transition: (records: Records<Kind>) => Result,
    alongside: (result: Result, before: Records<Kind>) => Write[] = () => [],
  ): Promise<Transacted<Kind, Result>> {
    const { repositoryId } = subject;
    const keys = [
      KEYS.record(subject),
      KEYS.repoRecord(repositoryId),
      KEYS.watchers(repositoryId),
      KEYS.auditHead(repositoryId),
    ] as const;
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      const { before, stored, stamps } = await this.#read<Kind>(subject);
      const result = transition(before);
      const record = recordAsStored(stored, toStored(result.record));
      const repoRecord = asStored(RepositoryRecord, before.repoRecord, result.repoRecord);
      const after = { ...result, record: this.#convert<Kind>(subject.kind, record), repoRecord };
      const changed = [
        ...(record === stored ? [] : [this.#records.prepareWrite(keys[0], record)]),
        ...(repoRecord === before.repoRecord ? [] : [this.#repoRecords.prepareWrite(keys[1], repoRecord)]),
      ];
      const changes = repoRecordChanges(before.repoRecord, after.repoRecord);
      const others = changes.holders.filter(
        (pull) => subjectKey(pullSubject(repositoryId, pull)) !== subjectKey(subject),
      );
      const chain = after.audit.length === 0 ? undefined : await this.#audit.continuation(repositoryId, after.audit);
      const writes: Write[] = [
        ...(chain?.writes ?? []),
        ...changed.map(({ write }) => write),
        ...(record === stored ? [] : recordWrites(subject, stored, record)),
        ...others.map((pull) => wakeWrite(pullSubject(repositoryId, pull))),
        ...alongside(after, before),
      ];
      // An unlock from elsewhere can leave an ended record unchanged and with nothing left to be kept for.
      const lacksExpiry = mayExpire(subject, record, repoRecord) && (await this.#redis.ttl(keys[0])) === -1;
      if (writes.length === 0 && !lacksExpiry) return { before, after };
      writes.push(expiryWrite(subject, record, repoRecord));
      if (await this.#commit(keys, [...stamps, chain?.head], changes.topics, subjectKey(subject), writes)) {
        for (const record of changed) record.keep();
        return { before, after };
      }
      await sleep(Math.random() * 5 * conflicts);
    }
    throw new Error(`${subjectKey(subject)} kept changing while it was being saved.`);
  }

  /** Gives the same object for as long as the stored record is unchanged. */
  #convert<Kind extends SubjectKind>(kind: Kind, stored: StoredRecord): RecordOf<Kind> {
    const known = this.#converted.get(stored) ?? {};
    const record: RecordOf<Kind> = known[kind] ?? frozen(fromStored(kind, stored));
    this.#converted.set(stored, { [kind]: record });
    return record;
  }

  async #readOne<Value>(records: StampedRecords<Value>, key: string): Promise<Value | undefined> {
    const read = records.prepareRead(key);
    const [reply] = OneReply.parse(await this.#redis.eval(READ_STAMPED, 1, key, read.stamp));
    return read.open(reply)?.value;
  }

  async #read<Kind extends SubjectKind>(
    subject: SubjectOf<Kind>,
  ): Promise<{ before: Records<Kind>; stored: StoredRecord; stamps: [string, string] }> {
    const keys = [KEYS.record(subject), KEYS.repoRecord(subject.repositoryId)] as const;
    const reads = [this.#records.prepareRead(keys[0]), this.#repoRecords.prepareRead(keys[1])] as const;
    const replies = TwoReplies.parse(
      await this.#redis.eval(READ_STAMPED, 2, ...keys, ...reads.map(({ stamp }) => stamp)),
    );
    const [record, repoRecord] = [reads[0].open(replies[0]), reads[1].open(replies[1])];
    // An empty Redis must never read as "nothing is held".
    if (repoRecord === undefined) throw new Error("The repository's holds have to be rebuilt from GitHub first.");
    const stored = record?.value ?? emptyStored();
    const before = {
      subject,
      record: this.#convert<Kind>(subject.kind, stored),
      repoRecord: repoRecord.value,
      seed: randomUUID(),
    };
    return { before, stored, stamps: [record?.stamp ?? "", repoRecord.stamp] };
  }

  async #commit(
    [record, repoRecord, watchers, auditHead]: readonly [string, string, string, string],
    [recordStamp, repoRecordStamp, chainHead]: readonly [string, string, (string | undefined)?],
    topics: readonly string[],
    except: string,
    writes: readonly Write[],
  ): Promise<boolean> {
    const keys = [record, repoRecord, watchers, KEYS.due, auditHead];
    const wakeArguments = [String(Date.now()), JSON.stringify(topics), except];
    const head = [
      COMMIT,
      "5",
      ...keys,
      recordStamp,
      repoRecordStamp,
      ...wakeArguments,
      chainHead === undefined ? "any" : `=${chainHead}`,
    ];
    return (await this.#redis.call("EVAL", [...head, ...flatten(writes)])) === 1;
  }
}
