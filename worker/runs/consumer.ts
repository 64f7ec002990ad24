import { setTimeout as sleep } from "node:timers/promises";
import { type Job, WaitingError, Worker } from "bullmq";
import type { Redis } from "ioredis";
import type { Logger } from "pino";
import type { WorkerSettings } from "../../src/config/environment/environment.ts";
import { DEFAULT_POOL } from "../../src/domain/stacks/pool.ts";
import { connectConsumer, QUEUE_PREFIX } from "../../src/protocol/queue/connection.ts";
import { MERGES_LANE, runsQueueName } from "../../src/protocol/queue/pools.ts";
import { Ticket } from "../../src/protocol/runs/messages.ts";
import { faultName } from "../faults.ts";
import { waitAtMost } from "../waiting.ts";
import type { Runner } from "./runner.ts";

/** For telling Redis that the last jobs are done. If it is away they stall, and their claims are dropped. */
const ACKNOWLEDGE_MS = 1000;

/** Passes tickets from the queue to the runner. The server's lease decides who has a run, so losing a job's lock stops none. */
export class Consumer {
  /** How many of the pool's slots are taken. */
  busy = 0;
  readonly #redis: Redis;
  readonly #workers: readonly Worker<unknown>[];
  readonly #runner: Runner;
  readonly #log: Logger;
  /** Jobs that Redis still counts as active. */
  readonly #unacknowledged = new Set<string | undefined>();
  #stopping = false;
  #rejected = false;

  constructor(
    { redisUrl, leaseMs }: WorkerSettings,
    { concurrency, pool }: { concurrency: number; pool: string },
    runner: Runner,
    log: Logger,
  ) {
    this.#runner = runner;
    this.#log = log;
    this.#redis = connectConsumer(redisUrl, log);
    const lanes = [
      { name: pool, slots: concurrency },
      ...(pool === DEFAULT_POOL ? [{ name: MERGES_LANE, slots: 1 }] : []),
    ];
    this.#workers = lanes.map(({ name, slots }) =>
      new Worker<unknown>(runsQueueName(name), (job, token) => this.#process(job, token, name === pool), {
        connection: this.#redis,
        prefix: QUEUE_PREFIX,
        concurrency: slots,
        lockDuration: leaseMs,
        stalledInterval: leaseMs,
        runRetryDelay: Math.min(leaseMs, 2000),
        skipVersionCheck: true,
      })
        .on("completed", (job) => this.#unacknowledged.delete(job.id))
        // The connection reports its own outages.
        .on("error", (error) => log.debug({ fault: faultName(error) }, "The queue reported an error.")),
    );
  }

  /** A worker that cannot claim leaves the tickets to those that can. Runs in hand go on. */
  async take(wanted: boolean): Promise<void> {
    this.#rejected = !wanted;
    const others = this.#stopping ? [] : this.#workers.filter((worker) => wanted === worker.isPaused());
    await Promise.all(others.map(async (worker) => (wanted ? worker.resume() : worker.pause(true))));
  }

  /** Takes no more jobs from the moment of the call, and resolves when the runs in hand are over. */
  async stop(): Promise<void> {
    this.#stopping = true;
    // The waiting form of `pause` reconnects when it is done, even after `close`, and so keeps the process alive.
    await Promise.all(this.#workers.map((worker) => worker.pause(true)));
    await this.#runner.idle();
    const deadline = Date.now() + ACKNOWLEDGE_MS;
    while (this.#unacknowledged.size > 0 && Date.now() < deadline) await sleep(10);
    await waitAtMost(ACKNOWLEDGE_MS, Promise.all(this.#workers.map((worker) => worker.close(true))));
    this.#redis.disconnect();
  }

  async #process(job: Job<unknown>, token: string | undefined, takesSlot: boolean): Promise<void> {
    if (this.#stopping || this.#rejected) return this.#handBack(job, token);
    this.#unacknowledged.add(job.id);
    const ticket = Ticket.safeParse(job.data);
    if (!ticket.success) {
      this.#log.warn(
        { jobId: job.id },
        "A queued job cannot be read. Check that server and worker are the same version.",
      );
      return;
    }
    if (takesSlot) this.busy += 1;
    await this.#runner.run(ticket.data);
    if (takesSlot) this.busy -= 1;
    // The claim may be what showed that the token is rejected. If the run was made, the next claim is dropped.
    if (this.#rejected) await this.#handBack(job, token);
  }

  async #handBack(job: Job<unknown>, token: string | undefined): Promise<never> {
    this.#unacknowledged.delete(job.id);
    await job.moveToWait(token);
    throw new WaitingError();
  }
}
