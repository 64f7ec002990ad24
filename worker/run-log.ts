import { CappedLog } from "../src/bundles/capped-log.ts";
import { printable } from "../src/core/text.ts";

/** What an operator reads with `planlock logs`. It can quote values, so it only ever leaves a worker sealed. */
export class RunLog {
  readonly #text = new CappedLog();

  /** A pull request controls much of the text, so nothing in it may drive the reader's terminal. */
  write(text: string, time: Date = new Date()): void {
    const clock = time.toISOString().slice(11, 19);
    const lines = text.replaceAll("\t", "    ").split(/\r?\n/).map(printable);
    const stamped = lines.map((line, index) => `${index === 0 ? clock : "        "}  ${line}`.trimEnd());
    this.#text.append(Buffer.from(`${stamped.join("\n")}\n`));
  }

  contents(): Buffer {
    return this.#text.contents();
  }
}
