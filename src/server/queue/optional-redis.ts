import type { Redis } from "ioredis";
import { within } from "../deadline.ts";

const ANSWER_WITHIN_MS = 2000;

/** For work that goes on without Redis. It waits once for a Redis that hangs, and then not until that has answered. */
export class OptionalRedis {
  readonly #redis: Redis;
  readonly #overdue = new Set<Promise<unknown>>();

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** Undefined if Redis is away, or refuses. ../timers/recovery.ts logs why. */
  async ask<Reply>(commands: (redis: Redis) => Promise<Reply>): Promise<Reply | undefined> {
    if (this.#redis.status !== "ready" || this.#overdue.size > 0) return undefined;
    const reply = commands(this.#redis).catch(() => undefined);
    try {
      return await within(ANSWER_WITHIN_MS, reply);
    } catch {
      this.#overdue.add(reply);
      void reply.then(() => this.#overdue.delete(reply));
      return undefined;
    }
  }
}
