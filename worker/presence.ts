import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { Redis } from "ioredis";
import { announcePool } from "../src/queue/pools.ts";
import { announceSlots } from "../src/queue/spare-slots.ts";
import type { Consumer } from "./consumer.ts";
import type { ServerClient } from "./delivery/server-client.ts";
import { pause } from "./waiting.ts";

const ASK_AGAIN_MS = 500;

/**
 * A worker serves its pool once a server has accepted its key, and until one rejects it. An outage of the servers
 * changes nothing, or every pool would look empty to the first that came back.
 */
export class Presence {
  readonly #server: ServerClient;
  readonly #consumer: Consumer;
  readonly #redis: Redis;
  #standing: "unknown" | "accepted" | "rejected" = "unknown";

  constructor(server: ServerClient, consumer: Consumer, redis: Redis) {
    this.#server = server;
    this.#consumer = consumer;
    this.#redis = redis;
  }

  get rejected(): boolean {
    return this.#standing === "rejected";
  }

  async greet(signal: AbortSignal): Promise<void> {
    const answer = await this.#server.greet(signal);
    if (answer === "unanswered") return;
    this.#standing = answer;
    await this.#consumer.take(answer === "accepted");
  }

  /** The two go on apart, so that a request which hangs does not empty the pool. Never rejects. */
  async keep(
    { pool, concurrency }: { pool: string; concurrency: number },
    leaseMs: number,
    signal: AbortSignal,
  ): Promise<void> {
    const self = { id: randomUUID(), slots: concurrency };
    const greeting = async (): Promise<void> => {
      while (!signal.aborted) {
        await pause(Math.min(leaseMs / 3, this.#standing === "unknown" ? ASK_AGAIN_MS : Infinity), signal);
        if (!signal.aborted) await this.greet(signal).catch(() => {});
      }
    };
    const announcing = async (): Promise<void> => {
      while (!signal.aborted) {
        // At start the connection may still be opening, and the pool would look empty until the next turn.
        if (this.#redis.status !== "ready") await once(this.#redis, "ready", { signal }).catch(() => {});
        const serving = this.#standing === "accepted" && !signal.aborted;
        // The connection reports its own outages.
        if (serving) await announcePool(this.#redis, pool, leaseMs).catch(() => {});
        if (serving) await announceSlots(this.#redis, pool, self, leaseMs).catch(() => {});
        await pause(Math.min(leaseMs / 3, serving ? Infinity : ASK_AGAIN_MS / 5), signal);
      }
    };
    await Promise.all([greeting(), announcing()]);
  }
}
