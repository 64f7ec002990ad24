import type { Entry } from "./git-objects.ts";

/** No ref holds a merged tree, and a compaction spares such objects for an hour. */
const KEEP_MS = 10 * 60_000;
const MAX_MERGES = 1000;
const MAX_LISTED_FILES = 100_000;

/** Values that are dropped when they are old, and the oldest first when together they weigh too much. */
class Recent<Value> {
  readonly #kept = new Map<string, { value: Value; weight: number; until: number }>();
  readonly #maxWeight: number;

  constructor(maxWeight: number) {
    this.#maxWeight = maxWeight;
  }

  get(key: string): Value | undefined {
    const kept = this.#kept.get(key);
    return kept !== undefined && kept.until > Date.now() ? kept.value : undefined;
  }

  set(key: string, value: Value, weight = 1): void {
    if (weight > this.#maxWeight) return;
    this.#kept.delete(key);
    this.#kept.set(key, { value, weight, until: Date.now() + KEEP_MS });
    let total = 0;
    for (const [older, kept] of [...this.#kept].toReversed()) {
      total += kept.weight;
      if (total > this.#maxWeight || kept.until <= Date.now()) this.#kept.delete(older);
    }
  }
}

/** What git said lately about objects, which never change. The runs of one pull request all ask the same. */
export class GitMemory {
  /** By repository, base and head. */
  readonly merges = new Recent<string>(MAX_MERGES);
  /** By repository and tree. */
  readonly listings = new Recent<ReadonlyMap<string, Entry>>(MAX_LISTED_FILES);
}
