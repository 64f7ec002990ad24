import { deserialize, serialize } from "node:v8";
import type { Redis } from "ioredis";
import type { BranchRules } from "../../domain/approval/branch-rules.ts";
import type { PullFacts } from "../../domain/pulls/facts.ts";
import type { Subject } from "../../domain/subjects/subject.ts";
import { KEYS } from "./keys.ts";
import { V8_FORMAT } from "./stored.ts";

const KEEP_MS = 24 * 60 * 60 * 1000;

export interface Passed extends Pick<PullFacts, "head" | "baseRef" | "reviews"> {
  rules: BranchRules;
  decision: { verdict: string | null; classic: { approvals: number; codeOwners: boolean } };
}

/** A pull request's branch rules, as last read with all its required checks passed. It is never used for an apply. */
export class PassedRules {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async save(subject: Subject, passed: Passed): Promise<void> {
    await this.#redis.set(`${KEYS.passedRules(subject)}:${V8_FORMAT}`, serialize(passed), "PX", KEEP_MS);
  }

  /**
   * It is gone until it is saved again, so that a reconcile which finds it contradicted is followed by one that reads.
   */
  async take(subject: Subject): Promise<Passed | undefined> {
    const key = `${KEYS.passedRules(subject)}:${V8_FORMAT}`;
    const [bytes] = await Promise.all([this.#redis.getBuffer(key), this.#redis.del(key)]);
    return bytes === null ? undefined : deserialize(bytes);
  }
}
