import type { Redis } from "ioredis";
import { z } from "zod";
import { allHolds, type Hold } from "../../domain/holds/repository-record.ts";
import { activeRuns, asOf, type ActiveRun } from "../../domain/runs/activity.ts";
import { parseSubject, subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import { KEYS } from "./keys.ts";
import type { RecordStore } from "./records.ts";
import { parseStored } from "./stored.ts";

const BlockerCounts = z.object({ v: z.literal(1), counts: z.record(z.string(), z.int()) });

/** Keeps a digest of each record, and reads a record again only when its stamp has changed. */
class Digests<Owner, Digest> {
  readonly #redis: Redis;
  readonly #keyOf: (owner: Owner) => string;
  readonly #digest: (owner: Owner) => Promise<Digest>;
  #known = new Map<string, { stamp: string; digest: Digest }>();

  constructor(redis: Redis, keyOf: (owner: Owner) => string, digest: (owner: Owner) => Promise<Digest>) {
    this.#redis = redis;
    this.#keyOf = keyOf;
    this.#digest = digest;
  }

  /** The stamp is read before the record, so a digest is never older than the stamp that it is kept under. */
  async of(owners: readonly Owner[]): Promise<Digest[]> {
    const stamps = await Promise.all(owners.map((owner) => this.#redis.hget(this.#keyOf(owner), "stamp")));
    const current = new Map<string, { stamp: string; digest: Digest }>();
    for (const [index, owner] of owners.entries()) {
      const [key, stamp] = [this.#keyOf(owner), stamps[index]];
      if (typeof stamp !== "string") continue;
      const known = this.#known.get(key);
      current.set(key, known?.stamp === stamp ? known : { stamp, digest: await this.#digest(owner) });
    }
    this.#known = current;
    return [...current.values()].map(({ digest }) => digest);
  }
}

/** What is going on in all repositories, for people to watch. No rule rests on it. */
export class Activity {
  readonly #redis: Redis;
  readonly #runs: Digests<Subject, { subject: Subject; runs: ActiveRun[] }>;
  readonly #holds: Digests<number, Hold["status"][]>;

  constructor(redis: Redis, records: RecordStore) {
    this.#redis = redis;
    this.#runs = new Digests(redis, KEYS.record, async (subject) => ({
      subject,
      runs: activeRuns((await records.record(subject)).runs),
    }));
    this.#holds = new Digests(redis, KEYS.repoRecord, async (repositoryId) => {
      const repoRecord = await records.repoRecord(repositoryId);
      return repoRecord === undefined ? [] : allHolds(repoRecord).map(({ hold }) => hold.status);
    });
  }

  /** From the records, since a queue also holds tickets of runs that were dropped. A subject with runs is always due. */
  async runs(now: number): Promise<(ActiveRun & { subject: Subject })[]> {
    const subjects = (await this.#redis.zrange(KEYS.due, "0", "-1")).flatMap((key) => parseSubject(key) ?? []);
    const pullRecords = await this.#runs.of(subjects);
    return pullRecords.flatMap(({ subject, runs }) => runs.map((run) => ({ ...asOf(run, now), subject })));
  }

  async holdStatuses(): Promise<Hold["status"][]> {
    return (await this.#holds.of((await this.#redis.hkeys(KEYS.repositories)).map(Number))).flat();
  }

  /** Blockers depend on GitHub's facts, so only a reconcile can count them. Undefined forgets the subject. */
  async saveBlockers(subject: Subject, counts: Record<string, number> | undefined): Promise<void> {
    const field = subjectKey(subject);
    await (counts === undefined
      ? this.#redis.hdel(KEYS.blockers, field)
      : this.#redis.hset(KEYS.blockers, field, JSON.stringify({ v: 1, counts })));
  }

  /** One entry for each open pull request. */
  async blockers(): Promise<Record<string, number>[]> {
    const stored = await this.#redis.hvals(KEYS.blockers);
    return stored.map((json) => parseStored(BlockerCounts, json, KEYS.blockers).counts);
  }
}
