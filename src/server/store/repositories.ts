import type { Redis } from "ioredis";
import { z } from "zod";
import { Repository } from "../../domain/stacks/repository.ts";
import { KEYS } from "./keys.ts";
import { parseStored } from "./stored.ts";

const StoredRepository = Repository.extend({ v: z.literal(1) });

/** A sweep's last look into a repository: what the list of repositories showed then, and whether one more is owed. */
const Visit = z.object({ shown: z.string(), at: z.number(), again: z.boolean() });
export type Visit = z.infer<typeof Visit>;
const StoredVisits = z.object({ v: z.literal(1), visits: z.record(z.string(), Visit) });

/** Every webhook says it again, and an unchanged value is not worth a line in Redis's log. */
const REMEMBER = `
if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] then redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) end
if redis.call('HGET', KEYS[2], ARGV[3]) ~= ARGV[1] then redis.call('HSET', KEYS[2], ARGV[3], ARGV[1]) end`;

/** Everything else is keyed by a repository's id, which survives a rename. This holds its current name. */
export class Repositories {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async remember(repository: Repository): Promise<void> {
    const name = `${repository.owner}/${repository.name}`.toLowerCase();
    const json = JSON.stringify({ v: 1, ...repository });
    await this.#redis.eval(REMEMBER, 2, KEYS.repositories, KEYS.repositoryIds, repository.id, json, name);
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

  async saveSwept(id: number, fingerprints: readonly string[], keepMs: number): Promise<void> {
    await this.#redis.set(KEYS.swept(id), fingerprints.join("\n"), "PX", keepMs);
  }

  /** By repository id. Losing these only has the next sweep visit them all. */
  async lastVisits(installationId: number): Promise<Record<string, Visit>> {
    const key = KEYS.visits(installationId);
    const json = await this.#redis.get(key);
    return json === null ? {} : parseStored(StoredVisits, json, key).visits;
  }

  async saveVisits(installationId: number, visits: Record<string, Visit>, keepMs: number): Promise<void> {
    await this.#redis.set(KEYS.visits(installationId), JSON.stringify({ v: 1, visits }), "PX", keepMs);
  }
}
