import { deserialize, serialize } from "node:v8";
import type { BranchRules } from "../../domain/approval/branch-rules.ts";
import type { PullFacts } from "../../domain/pulls/facts.ts";
import { subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import { V8_FORMAT } from "./stored.ts";
import type { WorkingData } from "./working-data.ts";

const SCOPE = `passed-rules ${V8_FORMAT}`;
const KEEP_MS = 24 * 60 * 60 * 1000;

export interface Passed extends Pick<PullFacts, "head" | "baseRef" | "reviews"> {
  rules: BranchRules;
  decision: { verdict: string | null; classic: { approvals: number; codeOwners: boolean } };
}

/** A pull request's branch rules, as last read with all its required checks passed. It is never used for an apply. */
export class PassedRules {
  readonly #data: WorkingData;

  constructor(data: WorkingData) {
    this.#data = data;
  }

  async save(subject: Subject, passed: Passed): Promise<void> {
    await this.#data.set(SCOPE, subjectKey(subject), serialize(passed).toString("base64"), KEEP_MS);
  }

  /**
   * It is gone until it is saved again, so that a reconcile which finds it contradicted is followed by one that reads.
   */
  async take(subject: Subject): Promise<Passed | undefined> {
    const stored = await this.#data.get(SCOPE, subjectKey(subject));
    if (stored === undefined) return undefined;
    await this.#data.remove(SCOPE, subjectKey(subject));
    return deserialize(Buffer.from(stored, "base64"));
  }
}
