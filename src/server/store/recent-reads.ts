import { randomUUID } from "node:crypto";
import { deserialize, serialize } from "node:v8";
import type { Redis } from "ioredis";
import type { OwnComment, ShownCheck } from "../../domain/github-lag/own-writes.ts";
import type { PullFacts } from "../../domain/pulls/facts.ts";
import type { Lookups } from "../../domain/pulls/lookups.ts";
import type { Subject } from "../../domain/subjects/subject.ts";
import { KEYS } from "./keys.ts";
import { V8_FORMAT } from "./stored.ts";
import { commitWrites } from "./writes.ts";

const SAVE = `if redis.call('HGET', KEYS[1], 'mark') == ARGV[1] then redis.call('HSET', KEYS[1], ARGV[2], ARGV[3]) end`;

/** The lists that a reconcile has read. The App's later writes are laid over them. */
export interface Lists {
  comments?: { listed: OwnComment[]; at: number };
  /** By commit. */
  checks: Map<string, Map<string, ShownCheck>>;
}

export interface Reads {
  mark: string;
  asked: Lookups;
  facts: PullFacts;
  lists: Lists;
}

/**
 * What was read of a pull request that is being planned, for its next reconcile on any server. `Schedule.wake` drops
 * it.
 */
export class RecentReads {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** Called before the reads, so that a webhook that comes during them deletes the mark, and they are not saved. */
  async begin(subject: Subject, keepMs: number): Promise<string> {
    const [key, mark] = [KEYS.recentReads(subject), randomUUID()];
    await commitWrites(this.#redis, [
      ["DEL", key],
      ["HSET", key, "mark", mark],
      ["PEXPIRE", key, String(Math.ceil(keepMs))],
    ]);
    return mark;
  }

  async save(subject: Subject, reads: Reads): Promise<void> {
    await this.#redis.eval(SAVE, 1, KEYS.recentReads(subject), reads.mark, V8_FORMAT, serialize(reads));
  }

  async read(subject: Subject): Promise<Reads | undefined> {
    const bytes = await this.#redis.hgetBuffer(KEYS.recentReads(subject), V8_FORMAT);
    return bytes === null ? undefined : deserialize(bytes);
  }

  async forget(subject: Subject): Promise<void> {
    await this.#redis.del(KEYS.recentReads(subject));
  }
}
