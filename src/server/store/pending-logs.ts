import type { Redis } from "ioredis";
import { endsApply, type AuditEvent } from "../../domain/audit/audit.ts";
import { KEYS, type Write } from "./keys.ts";

/** Unless it has changed meanwhile: a late result brings a later log. */
const REMOVE = `if redis.call('ZSCORE', KEYS[1], ARGV[1]) == ARGV[2] then redis.call('ZREM', KEYS[1], ARGV[1]) end`;

export interface PendingLog {
  runId: string;
  since: number;
}

function logsFor(event: AuditEvent): (string | undefined)[] {
  if (event.kind === "apply-started") return [event.planId];
  return endsApply(event.kind) ? [event.planId, event.runId] : [];
}

export function pendingLogWrites(events: readonly AuditEvent[], evidenceMs: number): Write[] {
  const members = events.flatMap((event) => logsFor(event).flatMap((id) => (id ? [[String(event.at), id]] : [])));
  if (members.length === 0) return [];
  return [
    ...members.map((member): Write => ["ZADD", KEYS.pendingLogs, ...member]),
    ["PEXPIRE", KEYS.pendingLogs, String(evidenceMs)],
  ];
}

/**
 * The logs that evidence needs and that have no lasting copy yet. They are listed with the apply and copied later,
 * so that no apply waits for storage, and a log that a dead worker's successor stores is still caught.
 */
export class PendingLogs {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async all(): Promise<PendingLog[]> {
    const flat = await this.#redis.zrangebyscore(KEYS.pendingLogs, "-inf", "+inf", "WITHSCORES");
    return flat.flatMap((runId, index) => (index % 2 === 0 ? { runId, since: Number(flat[index + 1]) } : []));
  }

  async remove({ runId, since }: PendingLog): Promise<void> {
    await this.#redis.eval(REMOVE, 1, KEYS.pendingLogs, runId, since);
  }
}
