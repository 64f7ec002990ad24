import type { Installation } from "../../../src/demo/github/records.ts";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;

export interface RateLimits {
  /** Content-creating requests. GitHub does not say whether edits and check runs count, so every write does. */
  readonly perMinute?: number;
  readonly perHour?: number;
  /** Requests an hour, counted apart for REST and GraphQL. */
  readonly primary?: number;
}

export interface Admission {
  readonly headers: Record<string, string>;
  readonly refusal?: string;
}

/**
 * Counts for each installation, in real time. The limits and the headers are from [D rate-limits-for-the-rest-api]. The
 * wording of a refusal is [unverified].
 */
export class RateLimiter {
  readonly #limits: Required<RateLimits>;
  readonly #windows = new Map<string, { used: number; resetSeconds: number }>();
  readonly #writes = new Map<Installation, number[]>();

  constructor({ perMinute = 80, perHour = 500, primary = 5000 }: RateLimits) {
    this.#limits = { perMinute, perHour, primary };
  }

  admit(installation: Installation, resource: "core" | "graphql", createsContent: boolean): Admission {
    const now = Date.now();
    const key = `${installation.id} ${resource}`;
    let window = this.#windows.get(key);
    if (!window || window.resetSeconds * 1000 <= now) {
      window = { used: 0, resetSeconds: Math.ceil((now + HOUR) / 1000) };
      this.#windows.set(key, window);
    }
    const exhausted = window.used >= this.#limits.primary;
    if (!exhausted) window.used += 1;
    const headers = {
      "x-ratelimit-limit": String(this.#limits.primary),
      "x-ratelimit-remaining": String(this.#limits.primary - window.used),
      "x-ratelimit-used": String(window.used),
      "x-ratelimit-reset": String(window.resetSeconds),
      "x-ratelimit-resource": resource,
    };
    if (exhausted) return { headers, refusal: `API rate limit exceeded for installation ID ${installation.id}.` };

    const wait = createsContent ? this.#reserveWrite(installation, now) : 0;
    if (wait === 0) return { headers };
    return {
      headers: { ...headers, "retry-after": String(Math.ceil(wait / 1000)) },
      refusal: "You have exceeded a secondary rate limit and have been temporarily blocked from content creation.",
    };
  }

  /** A conditional read that is answered with 304 is free [D best-practices-for-using-the-rest-api]. */
  refund(installation: Installation): void {
    const window = this.#windows.get(`${installation.id} core`);
    if (window) window.used -= 1;
  }

  /** Counts the write and returns 0, or returns the milliseconds until both windows have room. */
  #reserveWrite(installation: Installation, now: number): number {
    const writes = (this.#writes.get(installation) ?? []).filter((at) => at > now - HOUR);
    this.#writes.set(installation, writes);
    const waitFor = (limit: number, span: number): number =>
      writes.length < limit ? 0 : (writes[writes.length - limit] ?? now) + span - now;
    const wait = Math.max(0, waitFor(this.#limits.perMinute, MINUTE), waitFor(this.#limits.perHour, HOUR));
    if (wait === 0) writes.push(now);
    return wait;
  }
}
