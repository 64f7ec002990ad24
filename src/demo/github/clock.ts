/** GitHub's clock: the real one plus an offset. It never goes backwards. */
export class Clock {
  #offset = 0;

  /** Milliseconds since the epoch, cut to the whole second as GitHub's timestamps are [API examples]. */
  now(): number {
    return Math.floor((Date.now() + this.#offset) / 1000) * 1000;
  }

  /** Jumps to the next whole second, so that what follows is strictly later without anyone sleeping. */
  advance(): void {
    this.#offset += 1000 - ((Date.now() + this.#offset) % 1000);
  }
}

export function timestamp(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace(/\.\d+Z$/, "Z");
}
