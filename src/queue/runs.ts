import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import type { Ticket } from "../protocol/runs.ts";
import { QUEUE_PREFIX } from "./connection.ts";

export function runsQueueName(pool: string): string {
  return `runs-${pool}`;
}

export const RUNS_QUEUE = runsQueueName("default");

/**
 * Tells workers that a run is waiting. The queue is only a hint: a ticket that is lost is offered again, and
 * one that arrives twice is claimed once.
 */
export class RunQueue {
  readonly #queue: Queue<Ticket>;

  constructor(redis: Redis) {
    this.#queue = new Queue(RUNS_QUEUE, { connection: redis, prefix: QUEUE_PREFIX, skipVersionCheck: true });
    // The connection reports its own errors.
    this.#queue.on("error", () => {});
  }

  /** A lower priority goes first. Offering a ticket that is still queued changes nothing. */
  async offer(offers: readonly { ticket: Ticket; priority: number }[]): Promise<void> {
    if (offers.length === 0) return;
    await this.#queue.addBulk(
      offers.map(({ ticket, priority }) => ({
        name: "run",
        data: ticket,
        opts: { jobId: `run-${ticket.runId}`, priority, removeOnComplete: true, removeOnFail: true },
      })),
    );
  }

  async close(): Promise<void> {
    await this.#queue.close();
  }
}
