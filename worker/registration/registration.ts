import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { hostname } from "node:os";
import type { Redis } from "ioredis";
import { planlockVersion } from "../../src/config/version.ts";
import { announcePool, announceSlots, withdrawSlots } from "../../src/protocol/queue/pools.ts";
import {
  ANNOUNCE_EVERY_MS,
  announceWorker,
  forgetDeadWorkers,
  withdrawWorker,
  type WorkerRecord,
  type WorkerStatus,
} from "../../src/protocol/queue/workers.ts";
import type { Outbox } from "../delivery/outbox.ts";
import type { ServerClient } from "../delivery/server-client.ts";
import type { Consumer } from "../runs/consumer.ts";
import { pause } from "../waiting.ts";
import type { Programs } from "./programs.ts";

const ASK_AGAIN_MS = 500;

/**
 * A worker serves its pool once a server has accepted its token, and until one rejects it. While no server answers it
 * stays in its pool. Otherwise the first server to come back would find every pool empty.
 */
export class Registration {
  readonly #server: ServerClient;
  readonly #consumer: Consumer;
  readonly #redis: Redis;
  readonly #id = randomUUID();
  #status: Exclude<WorkerStatus, "draining"> = "unanswered";

  constructor(server: ServerClient, consumer: Consumer, redis: Redis) {
    this.#server = server;
    this.#consumer = consumer;
    this.#redis = redis;
    server.onRejection = () => void this.#note("rejected").catch(() => {});
  }

  get rejected(): boolean {
    return this.#status === "rejected";
  }

  /** Asks a server whether it accepts this worker's token, and takes runs only if so. */
  async checkToken(signal: AbortSignal): Promise<void> {
    const answer = await this.#server.greet(signal);
    if (answer !== "unanswered") await this.#note(answer === "accepted" ? "serving" : answer);
  }

  #note(status: "serving" | "rejected"): Promise<void> {
    this.#status = status;
    return this.#consumer.take(status === "serving");
  }

  /**
   * Keeps checking the token, and keeps the pool and its slots announced in Redis. These are separate loops, so that a
   * request to the server which hangs does not make the pool look empty. Never rejects.
   */
  async keepInPool(
    { pool, concurrency }: { pool: string; concurrency: number },
    leaseMs: number,
    signal: AbortSignal,
  ): Promise<void> {
    const self = { id: this.#id, slots: concurrency };
    const checking = async (): Promise<void> => {
      while (!signal.aborted) {
        await pause(Math.min(leaseMs / 3, this.#status === "unanswered" ? ASK_AGAIN_MS : Infinity), signal);
        if (!signal.aborted) await this.checkToken(signal).catch(() => {});
      }
    };
    const announcing = async (): Promise<void> => {
      while (!signal.aborted) {
        // At start the connection may still be opening, and the pool would look empty until the next round.
        if (this.#redis.status !== "ready") await once(this.#redis, "ready", { signal }).catch(() => {});
        const serving = this.#status === "serving" && !signal.aborted;
        // The connection reports its own outages.
        if (serving) await announcePool(this.#redis, pool, leaseMs).catch(() => {});
        if (serving) await announceSlots(this.#redis, pool, self, leaseMs).catch(() => {});
        await pause(Math.min(leaseMs / 3, serving ? ANNOUNCE_EVERY_MS : ASK_AGAIN_MS / 5), signal);
      }
    };
    await Promise.all([checking(), announcing()]);
  }

  /** Keeps the worker's record current while it serves and while it drains, and then removes it. Never rejects. */
  async keepRecord(
    facts: Pick<WorkerRecord, "pool" | "concurrency" | "sandbox">,
    programs: Programs,
    outbox: Pick<Outbox, "refused">,
    leaseMs: number,
    { draining, stopped }: { draining: AbortSignal; stopped: AbortSignal },
  ): Promise<void> {
    const [id, redis] = [this.#id, this.#redis];
    const self = { ...facts, id, name: `${hostname()}:${process.pid}`, version: planlockVersion() };
    const startedAt = Date.now();
    let versions: WorkerRecord["versions"];
    let sent = { changes: "", at: 0 };
    let inspected = { binaries: programs.found(), at: 0 };
    while (!stopped.aborted) {
      const status = draining.aborted ? "draining" : this.#status;
      const { busy } = this.#consumer;
      const [changes, at] = [JSON.stringify([status, busy, versions, outbox.refused]), Date.now()];
      if (redis.status === "ready" && at - inspected.at >= leaseMs / 3) {
        inspected = { binaries: programs.found(), at };
        // Not awaited: a program that hangs must not let the record expire.
        void programs.versions().then((found) => (versions = found));
        await forgetDeadWorkers(redis).catch(() => {});
      }
      const isDue = at - sent.at >= Math.min(leaseMs / 3, ANNOUNCE_EVERY_MS);
      if (redis.status === "ready" && (isDue || changes !== sent.changes)) {
        const current = { busy, binaries: inspected.binaries, versions, startedAt, refusedResults: outbox.refused };
        sent = { changes, at };
        await announceWorker(redis, { ...self, status, ...current }, leaseMs).catch(() => {});
      }
      await pause(Math.min(leaseMs / 6, ASK_AGAIN_MS), stopped);
    }
    if (redis.status !== "ready") return;
    const slots = { id, slots: facts.concurrency };
    await Promise.allSettled([withdrawSlots(redis, facts.pool, slots), withdrawWorker(redis, id)]);
  }
}
