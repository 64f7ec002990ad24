import type { Redis } from "ioredis";
import { AppliedVersion } from "../../domain/applies/versions.ts";
import { KEYS, type Write } from "./keys.ts";
import { parseStored } from "./stored.ts";

const KEPT_FOR_EACH_STATE = 50;

/** Each state's applied versions. They name commits and digests, and hold no values. */
export class Versions {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  writes(repositoryId: number, version: AppliedVersion): Write[] {
    const [key, json] = [KEYS.versions(repositoryId, version.state), JSON.stringify(version)];
    return [
      ["LPUSH", key, json],
      ["LTRIM", key, "0", String(KEPT_FOR_EACH_STATE - 1)],
      ["HSET", KEYS.applied(repositoryId), version.state, json],
    ];
  }

  /** One for each state. */
  async latest(repositoryId: number): Promise<AppliedVersion[]> {
    const key = KEYS.applied(repositoryId);
    return (await this.#redis.hvals(key)).map((json) => parseStored(AppliedVersion, json, key));
  }

  /** Newest first. */
  async of(repositoryId: number, state: string): Promise<AppliedVersion[]> {
    const key = KEYS.versions(repositoryId, state);
    return (await this.#redis.lrange(key, 0, -1)).map((json) => parseStored(AppliedVersion, json, key));
  }
}
