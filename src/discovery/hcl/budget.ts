/** Evaluation has gone past a limit, so nothing is known of what the stack reads. */
export class TooComplex extends Error {}

const MAX_DEPTH = 300;
export const MAX_ENTRIES = 50_000;

/** Bounds the time and the memory of one stack's evaluation. A step is an expression, an entry made, or 64 characters. */
export class Budget {
  readonly #granted: number;
  #steps: number;
  #depth = 0;

  constructor(steps: number) {
    this.#granted = steps;
    this.#steps = steps;
  }

  renew(): void {
    this.#steps = this.#granted;
  }

  get spent(): boolean {
    return this.#steps < 0;
  }

  spend(steps: number): void {
    this.#steps -= steps;
    if (this.spent) throw new TooComplex();
  }

  /** Call it before making a collection, so that one that is too large is never made. */
  allow(entries: number): void {
    if (entries > MAX_ENTRIES) throw new TooComplex();
    this.spend(entries);
  }

  enter(): void {
    if (this.#depth >= MAX_DEPTH) throw new TooComplex();
    this.#depth += 1;
  }

  leave(): void {
    this.#depth -= 1;
  }
}

/** Locals can nest a value more deeply than any one expression does, and walking it then overflows the stack. */
export function isPastLimits(error: unknown): boolean {
  return error instanceof TooComplex || error instanceof RangeError;
}

export function unlessTooComplex<T>(evaluate: () => T): T | undefined {
  try {
    return evaluate();
  } catch (error) {
    if (isPastLimits(error)) return undefined;
    throw error;
  }
}
