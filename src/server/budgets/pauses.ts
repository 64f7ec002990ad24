import type { Redis } from "ioredis";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import { OptionalRedis } from "../queue/optional-redis.ts";

/** A limit that is met this soon after a pause has ended is the same one, repeated. */
const REPEAT_WITHIN_MS = 30_000;
const MAX_GROWN_MS = 15 * 60_000;
/** Longer than any pause that GitHub asks for, so that a short pause cannot make a long one expire. */
const KEEP_MS = 2 * 60 * 60_000;
const MAX_ACCOUNTS = 10_000;

interface Pause {
  endsAt: number;
  /** Its length if it is of the kind that grows, or else 0. */
  grownMs: number;
}

/** In Redis, an account's pauses are a sorted set of `ENDS_AT GROWN_MS`, scored by their ends. */
const SharedPauses = z.array(
  z.string().transform((member): Pause => {
    const [endsAt = 0, grownMs = 0] = member.split(" ").map(Number);
    return { endsAt, grownMs };
  }),
);

function keyOf(account: string): string {
  return `planlock:budget:pauses:${account}`;
}

/** GitHub's request to wait binds every server. Each remembers its own too, which then outlast a loss of Redis. */
export class Pauses {
  readonly #redis: OptionalRedis;
  readonly #known = new LRUCache<string, Pause[]>({ max: MAX_ACCOUNTS });

  constructor(redis: Redis) {
    this.#redis = new OptionalRedis(redis);
  }

  /** A longer pause is never cut short. Requests that were on their way when a pause began are no repeats. */
  async pause(account: string, durationMs: number, growing: boolean): Promise<void> {
    const shared = await this.#shared(account);
    const [key, now] = [keyOf(account), Date.now()];
    const own = (this.#known.get(account) ?? []).filter(({ endsAt }) => endsAt > now - REPEAT_WITHIN_MS);
    const recent = [...own, ...shared];
    const grows = growing && recent.every(({ endsAt }) => endsAt <= now);
    const doubledMs = Math.min(2 * Math.max(0, ...recent.map(({ grownMs }) => grownMs)), MAX_GROWN_MS);
    const waitMs = Math.ceil(grows ? Math.max(durationMs, doubledMs) : durationMs);
    const [endsAt, grownMs] = [now + waitMs, grows ? waitMs : 0];
    this.#known.set(account, [...own, { endsAt, grownMs }]);
    await this.#redis.ask((redis) =>
      redis
        .multi()
        .zremrangebyscore(key, "-inf", now - REPEAT_WITHIN_MS)
        .zadd(key, endsAt, `${endsAt} ${grownMs}`)
        .pexpire(key, waitMs + KEEP_MS)
        .exec(),
    );
  }

  async pauseLeft(account: string): Promise<number> {
    const all = [...(await this.#shared(account)), ...(this.#known.get(account) ?? [])];
    return Math.max(0, ...all.map(({ endsAt }) => endsAt - Date.now()));
  }

  async #shared(account: string): Promise<Pause[]> {
    const since = Date.now() - REPEAT_WITHIN_MS;
    return SharedPauses.parse(
      (await this.#redis.ask((redis) => redis.zrangebyscore(keyOf(account), since, "+inf"))) ?? [],
    );
  }
}
