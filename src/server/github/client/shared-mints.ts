interface Mint<T> {
  result: Promise<T>;
  /** Infinity while GitHub has not answered. */
  at: number;
  value?: T;
}

/** Tokens by their scope. Callers who come together share one request for a token, and a failed one is not kept. */
export class SharedMints<T> {
  readonly #mints = new Map<string, Mint<T>>();
  readonly #keepMs: number;

  constructor(keepMs: number) {
    this.#keepMs = keepMs;
  }

  /** `isStale` rejects a kept token before its time is up. */
  get(key: string, mint: () => Promise<T>, isStale: (value: T | undefined, ageMs: number) => boolean): Promise<T> {
    const now = Date.now();
    const known = this.#mints.get(key);
    if (known?.at === Infinity) return known.result;
    if (known !== undefined && now - known.at < this.#keepMs && !isStale(known.value, now - known.at))
      return known.result;
    for (const [old, { at }] of this.#mints) if (now - at >= this.#keepMs) this.#mints.delete(old);
    const entry: Mint<T> = {
      at: Infinity,
      result: mint().then(
        (value) => Object.assign(entry, { value, at: Date.now() }).value,
        (error: unknown) => {
          if (this.#mints.get(key) === entry) this.#mints.delete(key);
          throw error;
        },
      ),
    };
    this.#mints.set(key, entry);
    return entry.result;
  }

  forget(prefix: string): void {
    for (const key of this.#mints.keys()) if (key.startsWith(prefix)) this.#mints.delete(key);
  }
}
