import type { Code } from "../../src/domain/stacks/stack.ts";
import type { Description } from "../../src/discovery/git/git-contents.ts";

/** No ref holds a merged tree, and a compaction spares such objects for an hour. */
const KEEP_MS = 10 * 60_000;
/** Tags can change, so only the runs that start close together share a listing. */
const TAGS_MS = 10_000;
const MAX_TAG_BYTES = 16 * 1024 * 1024;
const MAX_MERGES = 1000;
const MAX_LISTED_FILES = 100_000;

/** Values that are dropped when they are old, and the oldest first when together they weigh too much. */
class Recent<Value> {
  readonly #kept = new Map<string, { value: Value; weight: number; until: number }>();
  readonly #asking = new Map<string, Promise<unknown>>();
  readonly #maxWeight: number;
  readonly #keepMs: number;

  constructor(maxWeight: number, keepMs = KEEP_MS) {
    this.#keepMs = keepMs;
    this.#maxWeight = maxWeight;
  }

  get(key: string): Value | undefined {
    const kept = this.#kept.get(key);
    return kept !== undefined && kept.until > Date.now() ? kept.value : undefined;
  }

  /**
   * Runs `ask`, which looks here first, after any that is under way for the key. Its answer is not shared directly,
   * as it may be that of a run that was cancelled.
   */
  async afterOthers<T>(key: string, ask: () => Promise<T>): Promise<T> {
    await this.#asking.get(key)?.catch(() => {});
    const asking = ask();
    this.#asking.set(key, asking);
    try {
      return await asking;
    } finally {
      if (this.#asking.get(key) === asking) this.#asking.delete(key);
    }
  }

  set(key: string, value: Value, weight = 1): void {
    if (weight > this.#maxWeight) return;
    this.#kept.delete(key);
    this.#kept.set(key, { value, weight, until: Date.now() + this.#keepMs });
    let total = 0;
    for (const [older, kept] of [...this.#kept].toReversed()) {
      total += kept.weight;
      if (total > this.#maxWeight || kept.until <= Date.now()) this.#kept.delete(older);
    }
  }
}

export function mergeKey(cache: string, { base, head }: Code): string {
  return `${cache} ${base} ${head}`;
}

export function treeKey(cache: string, tree: string): string {
  return `${cache} ${tree}`;
}

/** What git said lately about objects, which never change. The runs of one pull request all ask the same. */
export class GitMemory {
  readonly merges = new Recent<string>(MAX_MERGES);
  readonly mergeCommits = new Recent<string>(MAX_MERGES);
  readonly descriptions = new Recent<Description>(MAX_LISTED_FILES);
  readonly tags = new Recent<Buffer>(MAX_TAG_BYTES, TAGS_MS);
  /** Commits that the remote still lacked after a run had waited for them. */
  readonly neverCame = new Recent<true>(MAX_MERGES);
}
