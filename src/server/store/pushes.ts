import type { Redis } from "ioredis";
import { Push } from "../../domain/merges/base-moves.ts";
import type { Subject } from "../../domain/subjects/subject.ts";
import { KEYS } from "./keys.ts";
import { parseStored } from "./stored.ts";
import { commitWrites } from "./writes.ts";

const KEEP_SECONDS = 60 * 60;

/** Pushes on their way from a webhook to their branch's reconcile. Losing one only delays that reconcile's wake-ups. */
export class Pushes {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async add(subject: Subject, push: Push): Promise<void> {
    const key = KEYS.pushes(subject);
    await commitWrites(this.#redis, [
      ["RPUSH", key, JSON.stringify(push)],
      ["EXPIRE", key, String(KEEP_SECONDS)],
    ]);
  }

  /** Oldest first. */
  async read(subject: Subject): Promise<Push[]> {
    const key = KEYS.pushes(subject);
    return (await this.#redis.lrange(key, 0, -1)).map((json) => parseStored(Push, json, key));
  }

  async dropOldest(subject: Subject, count: number): Promise<void> {
    if (count > 0) await this.#redis.ltrim(KEYS.pushes(subject), count, -1);
  }
}
