import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { z } from "zod";
import { PullRequestRecord, emptyRecord } from "../../domain/pulls/pull-request-record.ts";
import type { Decision, Records } from "../../domain/subjects/draft.ts";
import { allHolds, RepositoryRecord } from "../../domain/holds/repository-record.ts";
import { parseSubject, pullSubject, subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import type { AuditLog } from "./audit-log.ts";
import { recordAsStored, recordJson } from "./record-parts.ts";
import { recordWrites, expiryWrite, isSpent } from "./record-writes.ts";
import { KEYS, type Write } from "./keys.ts";
import { wakeWrite } from "./schedule.ts";
import { READ_STAMPED, StampedRecords, StampedReply } from "./stamped.ts";
import { asStored } from "./stored.ts";
import { EVERYONE, repoRecordNews, WAKE_WATCHERS } from "./watch.ts";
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

/** An empty Redis must never read as "nothing is held". */
class RepoRecordMissing extends Error {
  constructor() {
    super("The repository's holds have to be rebuilt from GitHub first.");
  }
}

export interface Transacted<Result> {
  before: Records;
  after: Result;
}

/**
 * Records and repository records, changed only by compare-and-set over both, and over the audit log's head when there are events.
 * What it hands out is frozen.
 */
export class RecordStore {
  readonly #redis: Redis;
  readonly #audit: AuditLog;
  readonly #pullRecords = new StampedRecords(PullRequestRecord, recordJson);
  readonly #repoRecords = new StampedRecords(RepositoryRecord);

  constructor(redis: Redis, audit: AuditLog) {
    this.#redis = redis;
    this.#audit = audit;
  }

  async record(subject: Subject): Promise<PullRequestRecord> {
    return (await this.#readOne(this.#pullRecords, KEYS.record(subject))) ?? emptyRecord();
  }

  repoRecord(repositoryId: number): Promise<RepositoryRecord | undefined> {
    return this.#readOne(this.#repoRecords, KEYS.repoRecord(repositoryId));
  }

  /** The record with its repository record, to look at and not to change. */
  async current(subject: Subject): Promise<Pick<Records, "record" | "repoRecord">> {
    return (await this.#read(subject)).before;
  }

  async hasRepoRecord(repositoryId: number): Promise<boolean> {
    return (await this.#redis.exists(KEYS.repoRecord(repositoryId))) === 1;
  }

  /** Does nothing if another server was first. The holders are woken, to find out what has become of them. */
  async adoptRepoRecord(repositoryId: number, repoRecord: RepositoryRecord): Promise<void> {
    const key = KEYS.repoRecord(repositoryId);
    const wakes = allHolds(repoRecord).map(({ hold }) => wakeWrite(pullSubject(repositoryId, hold.pull)));
    const { write } = this.#repoRecords.writing(key, repoRecord);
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
  async transact<Result extends Decision>(
    subject: Subject,
    transition: (records: Records) => Result,
    alongside: (result: Result, before: Records) => Write[] = () => [],
  ): Promise<Transacted<Result>> {
    const { repositoryId } = subject;
    const keys = [
      KEYS.record(subject),
      KEYS.repoRecord(repositoryId),
      KEYS.watchers(repositoryId),
      KEYS.auditHead(repositoryId),
    ] as const;
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      const { before, stamps } = await this.#read(subject);
      const result = transition(before);
      const record = recordAsStored(before.record, result.record);
      const repoRecord = asStored(RepositoryRecord, before.repoRecord, result.repoRecord);
      const after = { ...result, record, repoRecord };
      const changed = [
        ...(record === before.record ? [] : [this.#pullRecords.writing(keys[0], record)]),
        ...(repoRecord === before.repoRecord ? [] : [this.#repoRecords.writing(keys[1], repoRecord)]),
      ];
      const news = repoRecordNews(before.repoRecord, after.repoRecord);
      const others = news.holders.filter((pull) => subject.kind !== "pull" || pull !== subject.number);
      const chain = after.audit.length === 0 ? undefined : await this.#audit.continuation(repositoryId, after.audit);
      const writes: Write[] = [
        ...(chain?.writes ?? []),
        ...changed.map(({ write }) => write),
        ...(record === before.record ? [] : recordWrites(before, record)),
        ...others.map((pull) => wakeWrite(pullSubject(repositoryId, pull))),
        ...alongside(after, before),
      ];
      // An unlock from elsewhere can leave an ended record unchanged and with nothing left to be kept for.
      const unkept = isSpent(subject, after) && (await this.#redis.ttl(keys[0])) === -1;
      if (writes.length === 0 && !unkept) return { before, after };
      writes.push(expiryWrite(subject, after));
      if (await this.#commit(keys, [...stamps, chain?.head], news.topics, subjectKey(subject), writes)) {
        for (const record of changed) record.keep();
        return { before, after };
      }
      await sleep(Math.random() * 5 * conflicts);
    }
    throw new Error(`${subjectKey(subject)} kept changing while it was being saved.`);
  }

  async #readOne<Value>(records: StampedRecords<Value>, key: string): Promise<Value | undefined> {
    const reading = records.reading(key);
    const [reply] = OneReply.parse(await this.#redis.eval(READ_STAMPED, 1, key, reading.stamp));
    return reading.open(reply)?.value;
  }

  async #read(subject: Subject): Promise<{ before: Records; stamps: [string, string] }> {
    const keys = [KEYS.record(subject), KEYS.repoRecord(subject.repositoryId)] as const;
    const readings = [this.#pullRecords.reading(keys[0]), this.#repoRecords.reading(keys[1])] as const;
    const replies = TwoReplies.parse(
      await this.#redis.eval(READ_STAMPED, 2, ...keys, ...readings.map(({ stamp }) => stamp)),
    );
    const [record, repoRecord] = [readings[0].open(replies[0]), readings[1].open(replies[1])];
    if (repoRecord === undefined) throw new RepoRecordMissing();
    const before = {
      subject,
      record: record?.value ?? emptyRecord(),
      repoRecord: repoRecord.value,
      seed: randomUUID(),
    };
    return { before, stamps: [record?.stamp ?? "", repoRecord.stamp] };
  }

  async #commit(
    [record, repoRecord, watchers, auditHead]: readonly [string, string, string, string],
    [recordStamp, repoRecordStamp, chainHead]: readonly [string, string, (string | undefined)?],
    topics: readonly string[],
    except: string,
    writes: readonly Write[],
  ): Promise<boolean> {
    const keys = [record, repoRecord, watchers, KEYS.due, auditHead];
    const news = [String(Date.now()), JSON.stringify(topics), except];
    const head = [
      COMMIT,
      "5",
      ...keys,
      recordStamp,
      repoRecordStamp,
      ...news,
      chainHead === undefined ? "any" : `=${chainHead}`,
    ];
    return (await this.#redis.call("EVAL", [...head, ...flatten(writes)])) === 1;
  }
}
