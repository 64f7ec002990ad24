import type { Redis } from "ioredis";

/** A limit that is met this soon after a pause has ended is the same one, repeated. */
const REPEAT_WITHIN_MS = 30_000;
const MAX_GROWN_MS = 15 * 60_000;

/** Requests that were on their way when a pause began are no repeats. */
const PAUSE = `
local wait, left = tonumber(ARGV[1]), redis.call('PTTL', KEYS[1])
if ARGV[2] == 'growing' and left <= 0 then
  wait = math.max(wait, math.min(2 * tonumber(redis.call('GET', KEYS[2]) or 0), ${MAX_GROWN_MS}))
  redis.call('SET', KEYS[2], wait, 'PX', wait + ${REPEAT_WITHIN_MS})
end
if left < wait then redis.call('SET', KEYS[1], '1', 'PX', wait) end`;

/** GitHub's request to wait binds every server. */
export class Pauses {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** A longer pause is never cut short. */
  async pause(account: string, durationMs: number, growing: boolean): Promise<void> {
    const keys = [`planlock:pause:${account}`, `planlock:last-pause:${account}`];
    await this.#redis.eval(PAUSE, 2, ...keys, Math.ceil(durationMs), growing ? "growing" : "fixed");
  }

  async pauseLeft(account: string): Promise<number> {
    return Math.max(0, await this.#redis.pttl(`planlock:pause:${account}`));
  }
}
