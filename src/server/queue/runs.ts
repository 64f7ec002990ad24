import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { groupBy } from "../../domain/collections/group-by.ts";
import { messageOf } from "../../domain/text/text.ts";
import { QUEUE_PREFIX } from "../../protocol/queue/connection.ts";
import { poolsWithoutWorker, runsQueueName, slotsKey } from "../../protocol/queue/pools.ts";
import { liveWorkers, type WorkerRecord } from "../../protocol/queue/workers.ts";
import type { Ticket } from "../../protocol/runs/messages.ts";
import { refusalKey } from "../../protocol/runs/refused-results.ts";
import { OptionalRedis } from "./optional-redis.ts";
import { GENERATION_KEY, QueueWatch } from "./watch.ts";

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
 * and one that arrives twice is claimed once. So no reconcile fails, or waits long, because Redis is away.
 */
export class RunQueue {
  readonly watch: QueueWatch;
  /** Redis's error, if it refused the last ticket. */
  refusal: string | undefined;
  readonly #redis: Redis;
  readonly #optional: OptionalRedis;
  readonly #queues = new Map<string, Queue<Ticket>>();

  constructor(redis: Redis) {
    this.watch = new QueueWatch(redis);
    this.#redis = redis;
    this.#optional = new OptionalRedis(redis);
  }

  /** Why no run can begin. It may be shown to anyone. */
  get trouble(): string | undefined {
    return this.watch.trouble;
  }

  /** Offering a ticket that is still queued changes nothing. Returns the pools that have no worker to take theirs. */
  async offer(offers: readonly Offer[]): Promise<string[]> {
    const byPool = groupBy(offers, ({ pool }) => pool);
    for (const [pool, own] of byPool)
      if ((await this.#optional.ask(() => this.#add(pool, own))) !== true) this.watch.unsettle();
    return this.unserved([...byPool.keys()]);
  }

  /** The priority of the run that a pool's next free slot would take. */
  async nextPriority(pool: string): Promise<number | undefined> {
    return (await this.#optional.ask(() => this.#queue(pool).getJobs("prioritized", 0, 0, true)))?.[0]?.priority;
  }

  /** None, while Redis is away or has just been wiped. */
  async unserved(pools: readonly string[]): Promise<string[]> {
    if (pools.length === 0) return [];
    const found = await this.#optional.ask((redis) =>
      Promise.all([poolsWithoutWorker(redis, pools), redis.get(GENERATION_KEY)]),
    );
    return found !== undefined && this.watch.trusts(found[1]) ? found[0] : [];
  }

  workers(): Promise<WorkerRecord[]> {
    return liveWorkers(this.#redis);
  }

  /** How many runs a pool's workers take at a time. */
  async slots(pool: string): Promise<number> {
    const workers = await this.#optional.ask((redis) => redis.zrangebyscore(slotsKey(pool), Date.now(), "+inf"));
    return (workers ?? []).reduce((sum, worker) => sum + Number(worker.split(" ").at(-1)), 0);
  }

  /** By run id, the HTTP status with which a worker's result was refused. */
  async refusedResults(runIds: readonly string[]): Promise<Map<string, number>> {
    const statuses = runIds.length === 0 ? [] : await this.#optional.ask((redis) => redis.mget(runIds.map(refusalKey)));
    const all = runIds.map((id, index): [string, number] => [id, Number(statuses?.[index])]);
    return new Map(all.filter(([, status]) => Number.isInteger(status) && status > 0));
  }

  async close(): Promise<void> {
    await Promise.all([...this.#queues.values()].map((queue) => queue.close()));
  }

  async #add(pool: string, offers: readonly Offer[]): Promise<boolean> {
    const queue = this.#queue(pool);
    // BullMQ would ignore a repeated job too, but only after a script and an event for each.
    const queued = await this.#redis
      .pipeline(offers.map(({ ticket }) => ["exists", queue.toKey(jobIdOf(ticket))]))
      .exec();
    const jobs = offers
      .filter((_, index) => queued?.[index]?.[1] !== 1)
      .map(({ ticket, priority }) => ({
        name: "run",
        data: ticket,
        opts: { jobId: jobIdOf(ticket), priority, removeOnComplete: true, removeOnFail: true },
      }));
    try {
      if (jobs.length > 0) await queue.addBulk(jobs);
      this.refusal = undefined;
      return true;
    } catch (error) {
      // The connection reports its own outages.
      if (this.#redis.status === "ready") this.refusal = messageOf(error);
      return false;
    }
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
