import type { Redis } from "ioredis";
import type { Keyring } from "../../config/environment/keyring.ts";
import { messageOf } from "../../domain/text/text.ts";
import { MAX_LOG_BYTES } from "./capped-log.ts";
import { seal, unseal } from "./seal.ts";

export const MAX_CHUNK_BYTES = 64 * 1024;
const CHUNKS_PER_READ = 32;
/** After its last line. It is memory, and only a lost worker's log is never replaced by the finished one. */
const KEEP_MS = 24 * 3_600_000;
/** The field's name gives the format. */
const FORMAT = "1";

/** Whole characters of a run's log, and the place of their first byte in it. */
export interface Chunk {
  offset: number;
  bytes: Buffer;
}

function keyOf(runId: string): string {
  return `planlock:live-log:${runId}`;
}

function contextOf(runId: string, offset: number): string {
  return `live-log/${runId}/${offset}`;
}

/**
 * The last 4 MiB of each log that is still being written, or whose worker was lost: a Redis stream of sealed chunks,
 * whatever `storage` says. An entry's id is its offset, so a repeated write adds nothing and a reader can resume.
 */
export class LiveLogs {
  readonly #redis: Redis;
  readonly #keys: Keyring;

  constructor(redis: Redis, keys: Keyring) {
    this.#redis = redis;
    this.#keys = keys;
  }

  async append(runId: string, chunks: readonly Chunk[]): Promise<void> {
    const key = keyOf(runId);
    const writes = this.#redis.multi();
    for (const { offset, bytes } of chunks) {
      const oldest = Math.max(0, offset + bytes.length - MAX_LOG_BYTES);
      writes.xadd(key, "MINID", oldest, `${offset}-1`, FORMAT, seal(this.#keys, contextOf(runId, offset), bytes));
    }
    for (const [error] of (await writes.pexpire(key, KEEP_MS).exec()) ?? []) {
      if (error !== null && !messageOf(error).includes("equal or smaller")) throw error;
    }
  }

  /** A batch of those that start at `offset` or later. `unreadable` when no key opens one, or its format is later. */
  async read(runId: string, offset: number): Promise<Chunk[] | "unreadable"> {
    const chunks: Chunk[] = [];
    for (const [id, fields] of await this.#redis.xrangeBuffer(keyOf(runId), offset, "+", "COUNT", CHUNKS_PER_READ)) {
      const [start, format, sealed] = [Number.parseInt(String(id), 10), String(fields[0]), fields[1]];
      const bytes = format === FORMAT && sealed ? unseal(this.#keys, contextOf(runId, start), sealed) : undefined;
      if (bytes === undefined) return "unreadable";
      chunks.push({ offset: start, bytes });
    }
    return chunks;
  }

  async discard(runId: string): Promise<void> {
    await this.#redis.unlink(keyOf(runId));
  }
}
