import { setTimeout as sleep } from "node:timers/promises";

const LOOK_MS = 10;
const MAX_UTILIZATION = 0.35;
/** So that passes go on in a server that is always busy, and beside one that hangs on GitHub. */
const MAX_LOOKS = 50;

/**
 * Starts a further pass only while this process has time to spare. Node accepts one connection in each turn of its
 * event loop, so passes that fill the loop would leave webhooks unanswered until GitHub gave them up.
 */
export class Pacer {
  #running = 0;
  #waiting = 0;
  #admissions = Promise.resolve();

  get waiting(): number {
    return this.#waiting;
  }

  async run(pass: () => Promise<void>): Promise<void> {
    this.#waiting += 1;
    await (this.#admissions = this.#admissions.then(() => this.#admit()));
    try {
      await pass();
    } finally {
      this.#running -= 1;
    }
  }

  async #admit(): Promise<void> {
    for (let looks = 0; this.#running > 0 && looks < MAX_LOOKS; looks++) {
      const since = performance.eventLoopUtilization();
      await sleep(LOOK_MS);
      if (performance.eventLoopUtilization(since).utilization < MAX_UTILIZATION) break;
    }
    this.#waiting -= 1;
    this.#running += 1;
  }
}
