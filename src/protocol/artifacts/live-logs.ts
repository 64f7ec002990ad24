import type { Redis } from "ioredis";
import type { Keyring } from "../../config/environment/keyring.ts";
import { messageOf } from "../../domain/text/text.ts";
import { MAX_LOG_BYTES } from "./capped-log.ts";
import { seal, unseal } from "./seal.ts";

export const MAX_CHUNK_BYTES = 64 * 1024;
const CHUNKS_PER_READ = 32;
/** After its last line. By then the finished log has replaced it, or a server has copied it. */
export const LIVE_LOG_MS = 24 * 3_600_000;
/** The field's name gives the format. */
const FORMAT = "1";

/** Whole characters of a run's log, and the place of their first byte in it. */
export interface Chunk {
  offset: number;
  bytes: Buffer;
}

/** The text of chunks that were read from `offset`, with a line for each part that Redis did not have. */
export function textOf(chunks: readonly Chunk[], offset: number): string {
  let [text, next] = ["", offset];
  for (const chunk of chunks) {
    if (chunk.offset > next) text += `[${(chunk.offset - next).toLocaleString("en-US")} bytes left out]\n`;
    text += chunk.bytes.toString();
    next = chunk.offset + chunk.bytes.length;
  }
  return text;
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
  readonly #keysOf: (runId: string) => Keyring;

  constructor(redis: Redis, keysOf: (runId: string) => Keyring) {
    this.#redis = redis;
    this.#keysOf = keysOf;
  }

  async append(runId: string, chunks: readonly Chunk[]): Promise<void> {
    const [key, keys] = [keyOf(runId), this.#keysOf(runId)];
    const writes = this.#redis.multi();
    for (const { offset, bytes } of chunks) {
      const oldest = Math.max(0, offset + bytes.length - MAX_LOG_BYTES);
      writes.xadd(key, "MINID", oldest, `${offset}-1`, FORMAT, seal(keys, contextOf(runId, offset), bytes));
    }
    for (const [error] of (await writes.pexpire(key, LIVE_LOG_MS).exec()) ?? []) {
      if (error !== null && !messageOf(error).includes("equal or smaller")) throw error;
    }
  }

  /** A batch of those that start at `offset` or later. `unreadable` when no key opens one, or its format is later. */
  async read(runId: string, offset: number): Promise<Chunk[] | "unreadable"> {
    const keys = this.#keysOf(runId);
    const chunks: Chunk[] = [];
    for (const [id, fields] of await this.#redis.xrangeBuffer(keyOf(runId), offset, "+", "COUNT", CHUNKS_PER_READ)) {
      const [start, format, sealed] = [Number.parseInt(String(id), 10), String(fields[0]), fields[1]];
      const bytes = format === FORMAT && sealed ? unseal(keys, contextOf(runId, start), sealed) : undefined;
      if (bytes === undefined) return "unreadable";
      chunks.push({ offset: start, bytes });
    }
    return chunks;
  }

  /** As much as can be read. */
  async readAll(runId: string): Promise<string> {
    const all: Chunk[] = [];
    for (;;) {
      const batch = await this.read(runId, (all.at(-1)?.offset ?? -1) + 1);
      if (batch !== "unreadable") all.push(...batch);
      if (batch === "unreadable" || batch.length < CHUNKS_PER_READ) return textOf(all, 0);
    }
  }

  async discard(runId: string): Promise<void> {
    await this.#redis.unlink(keyOf(runId));
  }
}
