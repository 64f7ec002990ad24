import { LRUCache } from "lru-cache";
import type { Description } from "../../src/discovery/git/git-contents.ts";

/** No ref holds a merged tree, and a compaction spares such objects for an hour by the wall clock. */
const EXPIRY = { ttl: 10 * 60_000, perf: Date };
/** Tags can change, so only the runs that start close together share a listing. */
const TAGS_MS = 10_000;
const MAX_TAG_BYTES = 16 * 1024 * 1024;
const MAX_MERGES = 1000;
const MAX_LISTED_FILES = 100_000;

/** Git's recent answers, kept because the runs of one pull request all ask the same questions. Keys start with the cache's directory. */
export class RecentResults {
  readonly merges = new LRUCache<string, string>({ ...EXPIRY, max: MAX_MERGES });
  readonly mergeCommits = new LRUCache<string, string>({ ...EXPIRY, max: MAX_MERGES });
  readonly descriptions = new LRUCache<string, Description>({
    ...EXPIRY,
    maxSize: MAX_LISTED_FILES,
    sizeCalculation: ({ entries }) => entries.size + 1,
  });
  readonly tags = new LRUCache<string, Buffer>({
    ...EXPIRY,
    ttl: TAGS_MS,
    maxSize: MAX_TAG_BYTES,
    sizeCalculation: ({ length }) => Math.max(length, 4096),
  });
  /** Commits that the remote still lacked after a run had waited for them. */
  readonly missingCommits = new LRUCache<string, true>({ ...EXPIRY, max: MAX_MERGES });
  readonly #underWay = new Map<string, Promise<unknown>>();

  /**
   * Runs `ask`, which looks in its cache first, after any that is under way for the key. An answer is not shared
   * directly, as it may be that of a run that was cancelled.
   */
  async afterOthers<T>(key: string, ask: () => Promise<T>): Promise<T> {
    await this.#underWay.get(key)?.catch(() => {});
    const asking = ask();
    this.#underWay.set(key, asking);
    try {
      return await asking;
    } finally {
      if (this.#underWay.get(key) === asking) this.#underWay.delete(key);
    }
  }
}
