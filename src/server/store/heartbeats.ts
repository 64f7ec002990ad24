import type { Redis } from "ioredis";
import type { Heartbeats } from "../../domain/runs/leases.ts";
import { isRunning } from "../../domain/runs/run.ts";
import type { RunFields } from "../../domain/subjects/shared-fields.ts";
import { refusalKey } from "../../protocol/runs/refused-results.ts";
import { KEYS, type Write } from "./keys.ts";

/** Kept apart from the records, so that a heartbeat never conflicts with a decision. */
export class HeartbeatStore {
  readonly #redis: Redis;
  readonly #leaseMs: number;

  constructor(redis: Redis, leaseMs: number) {
    this.#redis = redis;
    this.#leaseMs = leaseMs;
  }

  beatWrite(runId: string): Write {
    return ["SET", KEYS.heartbeat(runId), "1", "PX", String(this.#leaseMs)];
  }

  async beat(runId: string): Promise<void> {
    const [command, ...rest] = this.beatWrite(runId);
    await this.#redis.call(command, rest);
  }

  async of(record: RunFields): Promise<Heartbeats> {
    const ids = record.runs.filter(isRunning).map(({ id }) => id);
    const values = ids.length === 0 ? [] : await this.#redis.mget([...ids.map(KEYS.heartbeat), ...ids.map(refusalKey)]);
    const statuses = ids.map((id, index): [string, number] => [id, Number(values[ids.length + index])]);
    return {
      alive: new Set(ids.filter((_, index) => values[index] !== null)),
      refused: new Map(statuses.filter(([, status]) => Number.isInteger(status) && status > 0)),
      leaseMs: this.#leaseMs,
    };
  }
}
