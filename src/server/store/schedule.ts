import type { Redis } from "ioredis";
import { z } from "zod";
import { parseSubject, subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import { KEYS, type Write } from "./keys.ts";
import { WAKE_WATCHERS } from "./watch.ts";
import { commitWrites } from "./writes.ts";

const FAILURE_MEMORY_SECONDS = 60 * 60;

const TAKE_DUE = `
local due = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'LIMIT', 0, 200)
for _, subject in ipairs(due) do redis.call('ZADD', KEYS[1], ARGV[2], subject) end
return due`;

const END_RECONCILE = `
if tonumber(redis.call('ZSCORE', KEYS[1], ARGV[1])) == tonumber(ARGV[2]) then redis.call('ZREM', KEYS[1], ARGV[1]) end
if ARGV[3] ~= '' then redis.call('ZADD', KEYS[1], 'LT', ARGV[3], ARGV[1]) end`;

const SubjectKeys = z.array(z.string());

export function wakeWrite(subject: Subject, afterMs = 0): Write {
  return ["ZADD", KEYS.due, "LT", String(Date.now() + afterMs), subjectKey(subject)];
}

/**
 * When each subject is next to be reconciled. A subject stays due until a reconcile that began after its wake-up has
 * ended, so neither a crash nor a lost job loses one.
 */
export class Schedule {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** For a change on GitHub. The reconcile that follows reads everything afresh. */
  async wake(subject: Subject, afterMs = 0): Promise<void> {
    await commitWrites(this.#redis, [["DEL", KEYS.recentReads(subject)], wakeWrite(subject, afterMs)]);
  }

  /** Asks for a reconcile after `afterMs`, however many others come first. */
  async lookAgain(subject: Subject, afterMs: number): Promise<void> {
    await this.#redis.set(KEYS.lookAgain(subject), Date.now() + afterMs, "PX", afterMs);
  }

  async lookAgainAt(subject: Subject): Promise<number | undefined> {
    const time = await this.#redis.get(KEYS.lookAgain(subject));
    return time === null ? undefined : Number(time);
  }

  async wakeWatchers(repositoryId: number, topic: string): Promise<void> {
    const script = `${WAKE_WATCHERS}\nwake_watchers(KEYS[1], KEYS[2], ARGV[1], {ARGV[2]}, '')`;
    await this.#redis.eval(script, 2, KEYS.watchers(repositoryId), KEYS.due, Date.now(), topic);
  }

  /** Whether a reconcile has begun and not ended, with no wake-up since. */
  async isReconciling(subject: Subject): Promise<boolean> {
    return !Number.isInteger(Number(await this.#redis.zscore(KEYS.due, subjectKey(subject))));
  }

  /** They come due again at `againAt` unless a reconcile begins first. */
  async takeDue(againAt: number): Promise<Subject[]> {
    const keys = SubjectKeys.parse(await this.#redis.eval(TAKE_DUE, 1, KEYS.due, Date.now(), againAt));
    return keys.flatMap((key) => parseSubject(key) ?? []);
  }

  /** Returns the mark to end the reconcile with. Its fraction tells it from any time that another writer sets. */
  async beginReconcile(subject: Subject, againAt: number): Promise<number> {
    const mark = Math.round(againAt) + 0.5;
    await this.#redis.zadd(KEYS.due, mark, subjectKey(subject));
    return mark;
  }

  async endReconcile(subject: Subject, mark: number, nextAt: number | undefined): Promise<void> {
    await this.#redis.eval(
      END_RECONCILE,
      1,
      KEYS.due,
      subjectKey(subject),
      mark,
      nextAt === undefined ? "" : Math.ceil(nextAt),
    );
  }

  /** How many reconciles in a row have failed, this one included. */
  async countFailure(subject: Subject): Promise<number> {
    const failures = await this.#redis.incr(KEYS.failures(subject));
    await this.#redis.expire(KEYS.failures(subject), FAILURE_MEMORY_SECONDS);
    return failures;
  }

  /** For how many milliseconds its reconciles have found GitHub lagging, this one included. */
  async laggingFor(subject: Subject): Promise<number> {
    const key = KEYS.lagging(subject);
    await this.#redis.set(key, Date.now(), "EX", FAILURE_MEMORY_SECONDS, "NX");
    return Date.now() - Number((await this.#redis.get(key)) ?? Date.now());
  }

  async isFailing(subject: Subject, times = 1): Promise<boolean> {
    return Number(await this.#redis.get(KEYS.failures(subject))) >= times;
  }

  async clearFailures(subject: Subject): Promise<void> {
    await this.#redis.del(KEYS.failures(subject), KEYS.lagging(subject));
  }
}
