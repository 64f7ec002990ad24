import pLimit, { type LimitFunction } from "p-limit";
import { DatabaseFault } from "./faults.ts";

/** What a caller has read, such as the approvals of an apply that is to start, must not be saved much later. */
const MAX_WAIT_MS = 20_000;

/**
 * Lines up one server's transactions of each name before they take a connection. A flood of webhooks for one
 * repository would otherwise fill the pool with connections that wait for one lock, and shut out the heartbeats.
 */
export class Turns {
  readonly #lines = new Map<string, { inTurn: LimitFunction; length: number }>();

  async take<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    const line = this.#lines.get(name) ?? { inTurn: pLimit(1), length: 0 };
    this.#lines.set(name, line);
    const deadline = performance.now() + MAX_WAIT_MS;
    line.length += 1;
    try {
      return await line.inTurn(() => {
        if (performance.now() <= deadline) return work();
        throw new DatabaseFault("slow", `a transaction waited over ${MAX_WAIT_MS / 1000} s for its turn`);
      });
    } finally {
      line.length -= 1;
      if (line.length === 0) this.#lines.delete(name);
    }
  }
}
