import type { Redis } from "ioredis";
import { z } from "zod";
import { KEEP_ANNOUNCEMENTS_MS } from "../../domain/github-lag/announcements.ts";
import { CommentChange, ShownCheck } from "../../domain/github-lag/own-writes.ts";
import { KEYS } from "./keys.ts";
import { parseStored } from "./stored.ts";
import { commitWrites } from "./writes.ts";

const StoredCheck = ShownCheck.extend({ v: z.literal(1) });
const StoredChange = CommentChange.extend({ v: z.literal(1) });

/** The App's latest writes to each check and comment, for as long as GitHub's lists may lack them. */
export class OwnWrites {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async checks(repositoryId: number, sha: string): Promise<Map<string, ShownCheck>> {
    const key = KEYS.writtenChecks(repositoryId, sha);
    const stored = Object.entries(await this.#redis.hgetall(key));
    return new Map(stored.map(([name, json]) => [name, parseStored(StoredCheck, json, key)]));
  }

  saveCheck(repositoryId: number, sha: string, name: string, check: ShownCheck): Promise<void> {
    return this.#save(KEYS.writtenChecks(repositoryId, sha), name, check);
  }

  async comments(repositoryId: number, pull: number): Promise<CommentChange[]> {
    const key = KEYS.writtenComments(repositoryId, pull);
    return (await this.#redis.hvals(key)).map((json) => parseStored(StoredChange, json, key));
  }

  /** What people did is kept beside what the App did, since a late webhook must not replace a newer write. */
  saveComment(repositoryId: number, pull: number, change: Omit<CommentChange, "seenAt">): Promise<void> {
    const field = `${change.id}:${change.kind === "attempted" ? "written" : change.kind}`;
    return this.#save(KEYS.writtenComments(repositoryId, pull), field, { ...change, seenAt: Date.now() });
  }

  #save(key: string, field: string, value: object): Promise<void> {
    return commitWrites(this.#redis, [
      ["HSET", key, field, JSON.stringify({ ...value, v: 1 })],
      ["PEXPIRE", key, String(KEEP_ANNOUNCEMENTS_MS)],
    ]);
  }
}
