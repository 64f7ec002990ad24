const MOST = 5000;

/** Answers that are good for a short time. Those who ask at once share one, and a failure is never kept. */
export class Recent<Value> {
  readonly #keepMs: number;
  /** Oldest first. */
  readonly #entries = new Map<string, { until: number; value: Promise<Value> }>();

  constructor(keepMs: number) {
    this.#keepMs = keepMs;
  }

  get(key: string, ask: () => Promise<Value>): Promise<Value> {
    const now = performance.now();
    for (const [old, { until }] of this.#entries) {
      if (until > now && this.#entries.size < MOST) break;
      this.#entries.delete(old);
    }
    const known = this.#entries.get(key);
    if (known !== undefined) return known.value;
    const entry = { until: now + this.#keepMs, value: ask() };
    this.#entries.set(key, entry);
    entry.value.catch(() => this.#entries.get(key) === entry && this.#entries.delete(key));
    return entry.value;
  }
}
