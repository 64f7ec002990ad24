import type { Redis } from "ioredis";
import { z } from "zod";
import { Position } from "../../domain/github-lag/announcements.ts";
import type { Subject } from "../../domain/subjects/subject.ts";
import { CheckViews } from "../comments/checks.ts";
import { KEYS } from "./keys.ts";
import { parseStored } from "./stored.ts";

const Verdict = z.object({
  v: z.literal(1),
  head: z.string(),
  baseRef: z.string(),
  checks: CheckViews,
  /** The facts that it was made on. */
  position: Position.optional(),
});
export type Verdict = z.infer<typeof Verdict>;

/** The checks that each open pull request would have by itself, for whichever of them publishes a shared commit's. */
export class Verdicts {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async read(subject: Subject): Promise<Verdict | undefined> {
    const key = KEYS.verdict(subject);
    const json = await this.#redis.get(key);
    return json === null ? undefined : parseStored(Verdict, json, key);
  }

  async save(subject: Subject, verdict: Verdict | undefined): Promise<void> {
    const key = KEYS.verdict(subject);
    await (verdict === undefined ? this.#redis.del(key) : this.#redis.set(key, JSON.stringify(verdict)));
  }
}
