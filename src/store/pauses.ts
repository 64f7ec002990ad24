import type { Redis } from "ioredis";
import { KEYS } from "./keys.ts";

const PAUSE = `if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[1]) then redis.call('SET', KEYS[1], '1', 'PX', ARGV[1]) end`;

/** GitHub's request to wait binds every server. */
export class Pauses {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** A longer pause is never cut short. */
  async pause(account: string, durationMs: number): Promise<void> {
    await this.#redis.eval(PAUSE, 1, KEYS.pause(account), Math.ceil(durationMs));
  }

  async pauseLeft(account: string): Promise<number> {
    return Math.max(0, await this.#redis.pttl(KEYS.pause(account)));
  }
}
