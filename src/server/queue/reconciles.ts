import { Queue, Worker } from "bullmq";
import type { Redis } from "ioredis";
import { z } from "zod";
import { parseSubject, subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import { QUEUE_PREFIX } from "../../protocol/queue/connection.ts";
import { Pacer } from "./pacer.ts";

const RECONCILE_QUEUE = "reconcile";
const CONCURRENCY = 16;

/** Only an identity: a waiting job's data would be stale by the time that it ran. */
const ReconcileJob = z.object({ v: z.literal(1), subject: z.string() });

/** Runs at most one reconcile for a subject at a time, across all servers, and one more if it was woken meanwhile. */
export class ReconcileQueue {
  readonly #queue: Queue;
  readonly #worker: Worker;
  readonly #pacer = new Pacer();

  constructor(redis: Redis, consumer: Redis, leaseMs: number, reconcile: (subject: Subject) => Promise<void>) {
    const shared = { prefix: QUEUE_PREFIX, skipVersionCheck: true };
    this.#queue = new Queue(RECONCILE_QUEUE, { ...shared, connection: redis });
    this.#worker = new Worker(
      RECONCILE_QUEUE,
      async (job) => {
        const subject = parseSubject(ReconcileJob.parse(job.data).subject);
        if (subject !== undefined) await this.#pacer.run(() => reconcile(subject));
      },
      {
        ...shared,
        connection: consumer,
        concurrency: CONCURRENCY,
        lockDuration: leaseMs,
        stalledInterval: leaseMs,
        runRetryDelay: 500,
      },
    );
    // The connections report their own errors, and a job that fails leaves its subject due.
    this.#queue.on("error", () => {});
    this.#worker.on("error", () => {});
  }

  /** Whether several reconciles are waiting for this server to have time. */
  get isBehind(): boolean {
    return this.#pacer.waiting > 2;
  }

  async add(subject: Subject): Promise<void> {
    const key = subjectKey(subject);
    const deduplication = { id: encodeURIComponent(key), keepLastIfActive: true };
    await this.#queue.add(
      "reconcile",
      { v: 1, subject: key },
      { deduplication, removeOnComplete: true, removeOnFail: true },
    );
  }

  async close(): Promise<void> {
    await this.#worker.close();
    await this.#queue.close();
  }
}
