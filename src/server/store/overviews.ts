import type { Redis } from "ioredis";
import type { Subject } from "../../domain/subjects/subject.ts";
import { PullRequestOverview } from "../comments/overview.ts";
import { KEYS } from "./keys.ts";
import { parseStored } from "./stored.ts";

/** Each reconcile renews it, and an ended pull request gets no more reconciles. */
const KEEP_SECONDS = 30 * 24 * 60 * 60;

/** The console reads these rather than GitHub, so that no number of viewers can use up the App's rate limit. */
export class Overviews {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async read(subject: Subject): Promise<PullRequestOverview | undefined> {
    const key = KEYS.overview(subject);
    const json = await this.#redis.get(key);
    return json === null ? undefined : parseStored(PullRequestOverview, json, key);
  }

  async save(subject: Subject, overview: PullRequestOverview): Promise<void> {
    await this.#redis.set(KEYS.overview(subject), JSON.stringify(overview), "EX", KEEP_SECONDS);
  }
}
