export const MAX_LOG_BYTES = 4 * 1024 * 1024;

const NOTICE_ROOM = 100;
const HALF = (MAX_LOG_BYTES - NOTICE_ROOM) / 2;

/** Text of any length in bounded memory. The head says what ran and the tail how it ended, so the middle goes. */
export class CappedLog {
  readonly #head: Buffer[] = [];
  #tail: Buffer[] = [];
  #tailBytes = 0;
  #totalBytes = 0;

  append(bytes: Buffer): void {
    const room = Math.max(0, HALF - this.#totalBytes);
    this.#totalBytes += bytes.length;
    if (room > 0) this.#head.push(bytes.subarray(0, room));
    if (bytes.length <= room) return;
    this.#tail.push(bytes.subarray(room));
    this.#tailBytes += bytes.length - room;
    if (this.#tailBytes > 2 * HALF) {
      this.#tail = [Buffer.from(Buffer.concat(this.#tail).subarray(-HALF))];
      this.#tailBytes = HALF;
    }
  }

  contents(): Buffer {
    const omitted = this.#totalBytes - 2 * HALF;
    const notice = Buffer.from(omitted > 0 ? `\n[${omitted.toLocaleString("en-US")} bytes left out]\n` : "");
    return Buffer.concat([...this.#head, notice, Buffer.concat(this.#tail).subarray(-HALF)]);
  }
}

export function capLog(log: Buffer): Buffer {
  if (log.length <= MAX_LOG_BYTES) return log;
  const capped = new CappedLog();
  capped.append(log);
  return capped.contents();
}
