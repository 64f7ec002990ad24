import type { FileUsage } from "./file-system.ts";

const LEAST_REST_MS = 200;
/** A scan rests this many times as long as it took, so it uses about 2% of a core however many files there are. */
const REST_FACTOR = 50;
const LONGEST_REST_MS = 30_000;

/** One count of a run's files, repeated in the background. */
export class Scan {
  /** From the last count that ended. */
  usage: FileUsage = { disk: 0, memory: 0 };
  readonly #count: () => Promise<FileUsage>;
  #dueAt: number;
  #running: Promise<void> | undefined;

  constructor(count: () => Promise<FileUsage>, firstAfterMs = LEAST_REST_MS) {
    this.#count = count;
    this.#dueAt = performance.now() + firstAfterMs;
  }

  /** Starts a count, if one is due or `early`, and none is under way. */
  async keepUp(early = false): Promise<void> {
    if (this.#running === undefined && (early || performance.now() >= this.#dueAt)) await (this.#running = this.#run());
  }

  /** Resolves once `usage` is from a count that began after this call. */
  async renew(): Promise<void> {
    await this.#running;
    await (this.#running ??= this.#run());
  }

  async #run(): Promise<void> {
    const began = performance.now();
    // A count throws when its command has ended.
    this.usage = await this.#count().catch(() => this.usage);
    const restMs = Math.max(LEAST_REST_MS, (performance.now() - began) * REST_FACTOR);
    this.#dueAt = performance.now() + Math.min(restMs, LONGEST_REST_MS);
    this.#running = undefined;
  }
}
