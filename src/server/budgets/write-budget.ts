import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { OptionalRedis } from "../queue/optional-redis.ts";

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

/** GitHub allows 80. The rest is for passes that are under way, and for withdrawing green checks. */
const TOKENS_A_MINUTE = 64;
/** Without Redis a server knows only its own writes, and leaves as many to the others. */
const OWN_TOKENS_A_MINUTE = TOKENS_A_MINUTE / 2;
/** GitHub allows 500. Progress is shown only from the first half. */
const SPARE_TOKENS_AN_HOUR = 250;
const OWN_SPARE_TOKENS_AN_HOUR = SPARE_TOKENS_AN_HOUR / 2;

export interface WriteAllowance {
  /** Until the minute's bucket has a token again. */
  waitMs: number;
  /** Whether the hour's bucket can spare one for a write that can be done without. */
  spare: boolean;
}

function keyOf(installationId: number): string {
  return `planlock:writes:${installationId}`;
}

/** `spentAt` is when the oldest of a full bucket's tokens was spent. */
function waitAfter(spentAt: number | undefined): number {
  return spentAt === undefined ? 0 : Math.max(0, spentAt + MINUTE_MS - Date.now());
}

/**
 * Two token buckets for each installation's writes to GitHub, shared by all servers. A token comes back a minute or
 * an hour after it was spent, which is how GitHub counts, so a burst is never spaced out.
 */
export class WriteBudget {
  readonly #redis: OptionalRedis;
  /** By installation, the times of this server's latest writes. */
  readonly #own = new Map<number, number[]>();
  /** The installations whose last write Redis did not count. One that is full still answers reads. */
  readonly #uncounted = new Set<number>();

  constructor(redis: Redis) {
    this.#redis = new OptionalRedis(redis);
  }

  async spend(installationId: number): Promise<void> {
    const [key, now] = [keyOf(installationId), Date.now()];
    this.#own.set(installationId, [...(this.#own.get(installationId) ?? []), now].slice(-OWN_SPARE_TOKENS_AN_HOUR));
    const counted = await this.#redis.ask((redis) =>
      redis
        .multi()
        .zremrangebyscore(key, "-inf", now - HOUR_MS)
        .zadd(key, now, randomUUID())
        .pexpire(key, HOUR_MS)
        .exec(),
    );
    if (counted === undefined) this.#uncounted.add(installationId);
    else this.#uncounted.delete(installationId);
  }

  async allowance(installationId: number): Promise<WriteAllowance> {
    const [key, rank] = [keyOf(installationId), TOKENS_A_MINUTE - 1];
    const shared = await this.#redis.ask((redis) =>
      Promise.all([redis.zrevrange(key, rank, rank, "WITHSCORES"), redis.zcount(key, Date.now() - HOUR_MS, "+inf")]),
    );
    if (shared === undefined || this.#uncounted.has(installationId)) {
      const own = this.#own.get(installationId) ?? [];
      const spare = (own.at(-OWN_SPARE_TOKENS_AN_HOUR) ?? 0) < Date.now() - HOUR_MS;
      return { waitMs: waitAfter(own.at(-OWN_TOKENS_A_MINUTE)), spare };
    }
    const [[, spentAt], spent] = shared;
    return {
      waitMs: waitAfter(spentAt === undefined ? undefined : Number(spentAt)),
      spare: spent < SPARE_TOKENS_AN_HOUR,
    };
  }
}
