import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { z } from "zod";
import { QUEUE_PREFIX } from "../../protocol/queue/connection.ts";
import { poolsWithoutWorker, runsQueueName } from "../../protocol/queue/pools.ts";
import { liveWorkers, type WorkerRecord } from "../../protocol/queue/workers.ts";
import type { Ticket } from "../../protocol/runs/messages.ts";
import { refusalKey } from "../../protocol/runs/refused-results.ts";
import { takeSpareSlots } from "./spare-slots.ts";

/** BullMQ would ignore a repeated job too, but only after a script and an event for each. */
const WHICH_EXIST = `local found = {} for i, key in ipairs(KEYS) do found[i] = redis.call('EXISTS', key) end return found`;
const Flags = z.array(z.number());

function jobIdOf({ runId }: Ticket): string {
  return `run-${runId}`;
}

export interface Offer {
  ticket: Ticket;
  pool: string;
  /** A lower one goes first. */
  priority: number;
}

/**
 * Tells each pool's workers that a run is waiting. A queue is only a hint: a ticket that is lost is offered again,
 * and one that arrives twice is claimed once.
 */
export class RunQueue {
  readonly #redis: Redis;
  readonly #queues = new Map<string, Queue<Ticket>>();

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** Offering a ticket that is still queued changes nothing. Returns the pools that have no worker to take theirs. */
  async offer(offers: readonly Offer[]): Promise<string[]> {
    const pools = [...new Set(offers.map(({ pool }) => pool))];
    for (const name of pools) {
      const queue = this.#queue(name);
      const own = offers.filter(({ pool }) => pool === name);
      const keys = own.map(({ ticket }) => queue.toKey(jobIdOf(ticket)));
      const queued = Flags.parse(await this.#redis.call("EVAL", [WHICH_EXIST, keys.length, ...keys]));
      const jobs = own
        .filter((_, index) => queued[index] === 0)
        .map(({ ticket, priority }) => ({
          name: "run",
          data: ticket,
          opts: { jobId: jobIdOf(ticket), priority, removeOnComplete: true, removeOnFail: true },
        }));
      if (jobs.length > 0) await queue.addBulk(jobs);
    }
    return this.unserved(pools);
  }

  /** The priority of the run that a pool's next free slot would take. */
  async nextPriority(pool: string): Promise<number | undefined> {
    const [next] = await this.#queue(pool).getJobs("prioritized", 0, 0, true);
    return next?.priority;
  }

  unserved(pools: readonly string[]): Promise<string[]> {
    return poolsWithoutWorker(this.#redis, pools);
  }

  workers(): Promise<WorkerRecord[]> {
    return liveWorkers(this.#redis);
  }

  /** By run id, the HTTP status with which a worker's result was refused. */
  async refusedResults(runIds: readonly string[]): Promise<Map<string, number>> {
    const statuses = runIds.length === 0 ? [] : await this.#redis.mget(runIds.map(refusalKey));
    const all = runIds.map((id, index): [string, number] => [id, Number(statuses[index])]);
    return new Map(all.filter(([, status]) => Number.isInteger(status) && status > 0));
  }

  takeSpareSlots(pool: string, owner: string, runIds: readonly string[], keepMs: number): Promise<string[]> {
    return takeSpareSlots(this.#redis, pool, owner, runIds, keepMs);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#queues.values()].map((queue) => queue.close()));
  }

  #queue(pool: string): Queue<Ticket> {
    let queue = this.#queues.get(pool);
    if (queue === undefined) {
      queue = new Queue<Ticket>(runsQueueName(pool), {
        connection: this.#redis,
        prefix: QUEUE_PREFIX,
        skipVersionCheck: true,
      });
      // The connection reports its own errors.
      queue.on("error", () => {});
      this.#queues.set(pool, queue);
    }
    return queue;
  }
}
