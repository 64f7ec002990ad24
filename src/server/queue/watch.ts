import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { messageOf } from "../../domain/text/text.ts";
import { isReplica, ON_REPLICA, QUEUE_PREFIX } from "../../protocol/queue/connection.ts";
import { ANNOUNCE_EVERY_MS } from "../../protocol/queue/workers.ts";
import { within } from "../deadline.ts";

/** Random, and set by the first server that finds it missing. It is lost when the queues are. */
export const GENERATION_KEY = `${QUEUE_PREFIX}:generation`;

const CHECK_WITHIN_MS = 3000;
/** By then each worker has connected and announced itself again. */
const SETTLE_MS = 3 * ANNOUNCE_EVERY_MS;

/** By the code that starts an error reply. */
const REFUSALS = new Map([
  ["OOM", "Redis is full. Raise its maxmemory."],
  ["READONLY", ON_REPLICA],
  ["MISCONF", "Redis cannot write to its disk. Make room there, or turn its persistence off."],
  ["NOREPLICAS", "Redis has too few replicas. Bring them back."],
]);

/** Notices when the queues may have lost tickets: after a wipe, a restart or a failover. */
export class QueueWatch {
  /** Why Redis takes no tickets, as of the last `check`. It may be shown to anyone. */
  trouble: string | undefined;
  /** Whether the queued runs have to be offered again. */
  mayLackTickets = true;
  readonly #redis: Redis;
  #generation: string | null | undefined;
  #settlesAt = Infinity;

  constructor(redis: Redis) {
    this.#redis = redis;
    redis.on("ready", () => this.unsettle());
  }

  /** Redis answers a ping while it refuses every write. A replica can be set up to take writes, so its role is asked. */
  async check(): Promise<void> {
    const redis = this.#redis;
    const asked = Promise.all([
      isReplica(redis),
      redis.set(GENERATION_KEY, randomUUID(), "NX"),
      redis.get(GENERATION_KEY),
    ]);
    const [trouble, generation] = await within(CHECK_WITHIN_MS, asked).then(
      ([onReplica, , found]) => [onReplica ? ON_REPLICA : undefined, found] as const,
      (error: unknown) => [REFUSALS.get(messageOf(error).split(" ", 1)[0] ?? "") ?? "Redis does not answer."] as const,
    );
    if (trouble !== this.trouble || generation !== this.#generation) this.unsettle();
    this.trouble = trouble;
    this.#generation = generation;
  }

  unsettle(): void {
    this.mayLackTickets = true;
    this.#settlesAt = performance.now() + SETTLE_MS;
  }

  /** Until then, the announcements of workers that are alive may be missing. */
  get isSettled(): boolean {
    return this.trouble === undefined && performance.now() >= this.#settlesAt;
  }

  /** Whether there is no worker where no announcement was read, if `GENERATION_KEY` had this value afterwards. */
  trusts(generation: string | null): boolean {
    return this.isSettled && generation === this.#generation;
  }
}
