import { MAX_LOG_BYTES } from "../../src/protocol/artifacts/capped-log.ts";
import { type Chunk, type LiveLogs, MAX_CHUNK_BYTES } from "../../src/protocol/artifacts/live-logs.ts";
import type { RunLog } from "../run-log.ts";

/** A run that is over by then sends nothing but its finished log. */
const FIRST_MS = 1000;
const EVERY_MS = 250;

/** Sends a log to Redis as it grows. No run waits for it or fails by it: what Redis does not take is sent again. */
export class LogUploader {
  readonly #runId: string;
  readonly #log: RunLog;
  readonly #logs: LiveLogs;
  #unsent: Chunk[] = [];
  #offset = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(runId: string, log: RunLog, logs: LiveLogs) {
    this.#runId = runId;
    this.#log = log;
    this.#logs = logs;
    log.listen((bytes) => this.#take(bytes));
    this.#timer = setTimeout(() => void this.#send(), FIRST_MS);
  }

  /** Call it before the finished log is stored, which discards what was sent. */
  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #take(bytes: Buffer): void {
    for (let start = 0; start < bytes.length;) {
      let end = Math.min(start + MAX_CHUNK_BYTES, bytes.length);
      while (((bytes[end] ?? 0) & 0xc0) === 0x80) end -= 1;
      this.#unsent.push({ offset: this.#offset + start, bytes: bytes.subarray(start, end) });
      start = end;
    }
    this.#offset += bytes.length;
    this.#unsent = this.#unsent.filter(({ offset }) => offset >= this.#offset - MAX_LOG_BYTES);
  }

  async #send(): Promise<void> {
    try {
      this.#log.flush();
      const upTo = this.#offset;
      if (this.#unsent.length > 0) await this.#logs.append(this.#runId, this.#unsent);
      this.#unsent = this.#unsent.filter(({ offset }) => offset >= upTo);
    } catch {
      // The connection reports an outage, once.
    }
    if (this.#timer !== undefined) this.#timer = setTimeout(() => void this.#send(), EVERY_MS);
  }
}
