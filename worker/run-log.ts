import { printable } from "../src/domain/text/text.ts";
import { CappedLog } from "../src/protocol/artifacts/capped-log.ts";
import { Redactor } from "./secrets/redactor.ts";

/** In characters. The overlap is wider than the largest secret in URL encoding. */
const OVERLAP = 256 * 1024;
const BATCH = 8 * OVERLAP;
const LINE_PIECE = /[^]{1,65536}[\uDC00-\uDFFF]?/g;
const NO_CLOCK = " ".repeat(8);
/** A token's prefix may be split over as many lines as it has letters. They are logged, and kept to find the rest. */
const TOKEN_PREFIX_LINES = "github_pat_".length;

/** What `planlock logs` and the console show. It can quote values, so it only ever leaves a worker sealed. */
export class RunLog {
  readonly #redactor: Redactor;
  readonly #text = new CappedLog();
  /** A secret may span writes, so lines wait here and are redacted with their neighbours before the cap cuts any. */
  #lines: { clock: string; text: string }[] = [];
  #length = 0;
  /** How many of those lines are in the log already, and stay only as neighbours. */
  #logged = 0;
  #written = false;
  #listener: ((bytes: Buffer) => void) | undefined;

  constructor(redactor: Redactor = new Redactor()) {
    this.#redactor = redactor;
  }

  write(text: string, time: Date = new Date()): void {
    this.#written = true;
    let clock = time.toISOString().slice(11, 19);
    for (const line of text.split(/\r?\n/)) {
      for (const piece of line.match(LINE_PIECE) ?? [""]) {
        this.#lines.push({ clock, text: piece });
        this.#length += piece.length + 1;
        clock = NO_CLOCK;
        if (this.#length > BATCH) this.#logUpTo(this.#overlapBefore(this.#lines.length));
      }
    }
  }

  /** The listener gets each line once, as it will stand in `contents`. */
  listen(listener: (bytes: Buffer) => void): void {
    this.#listener = listener;
  }

  /** Logs the lines that no later write can change: all but those at the end in which a secret may have begun. */
  flush(): void {
    if (!this.#written) return;
    this.#written = false;
    let left = this.#redactor.safeLength(this.#lines.map(({ text }) => text).join("\n")) + 1;
    const open = this.#lines.findIndex(({ text }) => (left -= text.length + 1) < 0);
    this.#logUpTo(open === -1 ? this.#lines.length : open);
    if (open === -1) this.#keepFrom(Math.max(0, this.#lines.length - TOKEN_PREFIX_LINES));
  }

  contents(): Buffer {
    this.#logUpTo(this.#lines.length);
    return this.#text.contents();
  }

  /** A pull request controls much of the text, so nothing in it may drive the reader's terminal. */
  #logUpTo(end: number): void {
    if (end <= this.#logged) return;
    const redacted = this.#redactor.redact(this.#lines.map(({ text }) => text).join("\n")).split("\n");
    const stamped = this.#lines.slice(this.#logged, end).map(({ clock }, index) => {
      const text = redacted[this.#logged + index] ?? "";
      return `${clock}  ${printable(text.replaceAll("\t", "    "))}`.trimEnd();
    });
    const bytes = Buffer.from(`${stamped.join("\n")}\n`);
    this.#text.append(bytes);
    this.#listener?.(bytes);
    this.#logged = end;
    this.#keepFrom(this.#overlapBefore(end));
  }

  #keepFrom(start: number): void {
    this.#lines = this.#lines.slice(start);
    this.#length = this.#lines.reduce((sum, { text }) => sum + text.length + 1, 0);
    this.#logged -= start;
  }

  #overlapBefore(end: number): number {
    let start = end;
    for (let length = 0; start > 0 && length < OVERLAP;) length += (this.#lines[--start]?.text.length ?? 0) + 1;
    return start;
  }
}
