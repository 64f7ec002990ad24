import type { Redis } from "ioredis";
import { z } from "zod";
import { KEYS } from "./keys.ts";
import { parseStored } from "./stored.ts";
import { commitWrites } from "./writes.ts";

const StoredHead = z.object({ v: z.literal(1), head: z.string(), baseRef: z.string() });

export interface PullHead {
  number: number;
  head: string;
  baseRef: string;
}

function jsonOf({ head, baseRef }: Omit<PullHead, "number">): string {
  return JSON.stringify({ v: 1, head, baseRef });
}

/** The commit that each open pull request is on. Checks belong to commits, and this spares a list of them all. */
export class Heads {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async isEmpty(repositoryId: number): Promise<boolean> {
    return (await this.#redis.exists(KEYS.heads(repositoryId))) === 0;
  }

  async of(repositoryId: number, number: number): Promise<string | undefined> {
    const json = await this.#redis.hget(KEYS.heads(repositoryId), String(number));
    return json === null ? undefined : parseStored(StoredHead, json, KEYS.heads(repositoryId)).head;
  }

  async on(repositoryId: number, sha: string): Promise<PullHead[]> {
    const key = KEYS.heads(repositoryId);
    return Object.entries(await this.#redis.hgetall(key))
      .filter(([, json]) => json.includes(`"head":"${sha}"`))
      .map(([number, json]) => ({ ...parseStored(StoredHead, json, key), number: Number(number) }));
  }

  /** From a list, which may be older than what a pull request's own reconcile has saved. */
  async addMissing(repositoryId: number, pulls: readonly PullHead[]): Promise<void> {
    const key = KEYS.heads(repositoryId);
    await commitWrites(
      this.#redis,
      pulls.map((pull) => ["HSETNX", key, String(pull.number), jsonOf(pull)]),
    );
  }

  async save(repositoryId: number, number: number, at: Omit<PullHead, "number"> | undefined): Promise<void> {
    const [key, field] = [KEYS.heads(repositoryId), String(number)];
    await (at === undefined ? this.#redis.hdel(key, field) : this.#redis.hset(key, field, jsonOf(at)));
  }
}
