import type { Redis } from "ioredis";
import { z } from "zod";
import { Repository } from "../core/repository.ts";
import { KEYS } from "./keys.ts";
import { parseStored } from "./stored.ts";

const StoredRepository = Repository.extend({ v: z.literal(1) });

/** Everything else is keyed by a repository's id, which survives a rename. This holds its current name. */
export class Repositories {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async remember(repository: Repository): Promise<void> {
    await Promise.all([
      this.#redis.hset(KEYS.repositories, repository.id, JSON.stringify({ v: 1, ...repository })),
      this.#redis.hset(KEYS.repositoryIds, `${repository.owner}/${repository.name}`.toLowerCase(), repository.id),
    ]);
  }

  async byId(id: number): Promise<Repository | undefined> {
    const json = await this.#redis.hget(KEYS.repositories, String(id));
    return json === null ? undefined : parseStored(StoredRepository, json, KEYS.repositories);
  }

  async all(): Promise<Repository[]> {
    const stored = await this.#redis.hvals(KEYS.repositories);
    return stored.map((json) => parseStored(StoredRepository, json, KEYS.repositories));
  }

  async idOf(fullName: string): Promise<number | undefined> {
    const id = await this.#redis.hget(KEYS.repositoryIds, fullName.toLowerCase());
    return id === null ? undefined : Number(id);
  }

  /** How each open pull request looked to the last sweep. Losing this only wakes them all. */
  async lastSwept(id: number): Promise<Set<string>> {
    return new Set((await this.#redis.get(KEYS.swept(id)))?.split("\n"));
  }

  async saveSwept(id: number, looks: readonly string[], keepMs: number): Promise<void> {
    await this.#redis.set(KEYS.swept(id), looks.join("\n"), "PX", keepMs);
  }
}
