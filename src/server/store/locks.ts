import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { KEYS } from "./keys.ts";

const RENEW = `if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end`;
const RELEASE = `if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end`;

/** What keeps several servers out of each other's way at GitHub. No record's safety rests on these. */
export class Locks {
  readonly #redis: Redis;
  readonly #leaseMs: number;

  constructor(redis: Redis, leaseMs: number) {
    this.#redis = redis;
    this.#leaseMs = leaseMs;
  }

  /** True for one caller in each period. */
  async once(name: string, periodMs: number): Promise<boolean> {
    return (await this.#redis.set(KEYS.lock(name), "1", "PX", periodMs, "NX")) !== null;
  }

  /** Whether the period that `once` began is still running. */
  async isDone(name: string): Promise<boolean> {
    return (await this.#redis.exists(KEYS.lock(name))) === 1;
  }

  async exclusively<T>(name: string, work: () => Promise<T>): Promise<T> {
    const [key, owner] = [KEYS.lock(name), randomUUID()];
    while ((await this.#redis.set(key, owner, "PX", this.#leaseMs, "NX")) === null) await sleep(50);
    // A lock that is not renewed or released runs out by itself.
    const renew = (): void => void this.#redis.eval(RENEW, 1, key, owner, this.#leaseMs).catch(() => {});
    const renewal = setInterval(renew, this.#leaseMs / 3);
    try {
      return await work();
    } finally {
      clearInterval(renewal);
      await this.#redis.eval(RELEASE, 1, key, owner).catch(() => {});
    }
  }
}
