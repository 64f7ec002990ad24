import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { z } from "zod";

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

/** GitHub allows 80. The rest is for passes that are under way, and for withdrawing green checks. */
const TOKENS_A_MINUTE = 64;
/** GitHub allows 500. Progress is shown only from the first half. */
const SPARE_TOKENS_AN_HOUR = 250;

/** By Redis's clock, which all servers share. */
const NOW = `local time = redis.call('TIME') local now = time[1] * 1000 + math.floor(time[2] / 1000)`;

const SPEND = `${NOW}
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ${HOUR_MS})
redis.call('ZADD', KEYS[1], now, ARGV[1])
redis.call('PEXPIRE', KEYS[1], ${HOUR_MS})`;

const ALLOWANCE = `${NOW}
local last = redis.call('ZREVRANGE', KEYS[1], ${TOKENS_A_MINUTE - 1}, ${TOKENS_A_MINUTE - 1}, 'WITHSCORES')[2]
return {last and math.max(0, last + ${MINUTE_MS} - now) or 0, redis.call('ZCOUNT', KEYS[1], now - ${HOUR_MS}, '+inf')}`;

const AllowanceReply = z.tuple([z.number(), z.number()]);

export interface WriteAllowance {
  /** Until the minute's bucket has a token again. */
  waitMs: number;
  /** Whether the hour's bucket can spare one for a write that only shows progress. */
  spare: boolean;
}

/**
 * Two token buckets for each installation's writes to GitHub, shared by all servers. A token comes back a minute or
 * an hour after it was spent, which is how GitHub counts, so a burst is never spaced out.
 */
export class WriteBudget {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async spend(installationId: number): Promise<void> {
    await this.#redis.eval(SPEND, 1, `planlock:writes:${installationId}`, randomUUID());
  }

  async allowance(installationId: number): Promise<WriteAllowance> {
    const [waitMs, spent] = AllowanceReply.parse(
      await this.#redis.eval(ALLOWANCE, 1, `planlock:writes:${installationId}`),
    );
    return { waitMs, spare: spent < SPARE_TOKENS_AN_HOUR };
  }
}
