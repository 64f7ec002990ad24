import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";

const SAMPLE_MS = 10;
const MAX_UTILIZATION = 0.35;
/** A reconcile starts after this many samples anyway, so that a server which is always busy still makes progress. */
const MAX_SAMPLES = 50;

/**
 * Starts a further reconcile only while this process has time to spare. Node accepts one connection in each turn of its
 * event loop, so reconciles that fill the loop would leave webhooks unanswered until GitHub gave them up.
 */
export class Pacer {
  #running = 0;
  readonly #admissions = pLimit(1);

  get waiting(): number {
    return this.#admissions.activeCount + this.#admissions.pendingCount;
  }

  async run(reconcile: () => Promise<void>): Promise<void> {
    await this.#admissions(() => this.#admit());
    try {
      await reconcile();
    } finally {
      this.#running -= 1;
    }
  }

  async #admit(): Promise<void> {
    for (let samples = 0; this.#running > 0 && samples < MAX_SAMPLES; samples++) {
      const since = performance.eventLoopUtilization();
      await sleep(SAMPLE_MS);
      if (performance.eventLoopUtilization(since).utilization < MAX_UTILIZATION) break;
    }
    this.#running += 1;
  }
}
