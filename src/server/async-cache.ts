import { LRUCache } from "lru-cache";

interface Entry<Value> {
  result: Promise<Value>;
  loaded?: { value: Value; at: number };
}

/** Callers that ask for a key at the same time share one load. A load that fails is not kept. */
export class AsyncCache<Value> {
  readonly #entries: LRUCache<string, Entry<Value>>;

  /** `keepMs` counts from the start of a load, so a slow answer is not believed for longer. */
  constructor({ max, keepMs = 0 }: { max: number; keepMs?: number }) {
    this.#entries = new LRUCache({ max, ttl: keepMs, ttlResolution: 0 });
  }

  /** `isStale` has a kept value loaded again. It is never asked about a load that is still running. */
  get(key: string, load: () => Promise<Value>, isStale?: (value: Value, ageMs: number) => boolean): Promise<Value> {
    const known = this.#entries.get(key);
    if (known && !(known.loaded && isStale?.(known.loaded.value, Date.now() - known.loaded.at))) return known.result;
    const entry: Entry<Value> = { result: load() };
    this.#entries.set(key, entry);
    entry.result.then(
      (value) => (entry.loaded = { value, at: Date.now() }),
      () => this.#entries.peek(key) === entry && this.#entries.delete(key),
    );
    return entry.result;
  }

  forget(prefix: string): void {
    for (const key of Array.from(this.#entries.keys())) if (key.startsWith(prefix)) this.#entries.delete(key);
  }
}
