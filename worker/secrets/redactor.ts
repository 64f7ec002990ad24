import { TOKEN_START } from "../../src/protocol/runs/identity.ts";
import { decodingsOf } from "./decodings.ts";
import { Finder } from "./finder.ts";
import { formsOf } from "./forms.ts";
import { caseless } from "./letter-case.ts";

export const REDACTED = "[redacted]";

/** In the text as it stands, a token of any length ends where its characters do. */
const TOKEN = new RegExp(
  `${/gh[pousr]_[A-Za-z\d]{20}\w*|ghs_\d{1,20}_[\w.-]{20}[\w.-]*|github_pat_\w{20}\w*/.source}|${TOKEN_START}[\\w.-]*`,
  "g",
);
/** In a decoding the next word follows at once, so only the usual lengths say where a token ends. */
const TOKEN_IN_DECODED_TEXT = new RegExp(
  [
    /ghr_[A-Za-z\d]{76}|gh[pousr]_[A-Za-z\d]{36}/,
    /ghs_\d{1,20}_[\w-]{10,200}\.[\w-]{10,2000}\.[\w-]{1,86}/,
    /github_pat_[A-Za-z\d]{22}_[A-Za-z\d]{59}/,
    /v1\.[\da-f]{40}/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);
/** What more text could make a token of, or a longer one. */
const UNFINISHED_TOKEN =
  /(?:gh[pour]_[A-Za-z\d]{0,75}|ghs_(?:[A-Za-z\d]{0,35}|\d{1,20}_[\w.-]{0,2300})|github_pat_\w{0,81}|v1\.[\da-f]{0,39})$/;
const UNFINISHED_ESCAPE = /(?:%[\da-fA-F]?|\\{1,8}(?:u[\da-fA-F]{0,3}|U[\da-fA-F]{0,7}|x[\da-fA-F]?)?)$/;

/** Hides one run's secrets, and any GitHub or identity token. It stops accidents: code that holds a secret can disguise it. */
export class Redactor {
  readonly #forms = new Set<string>();
  readonly #values = new Set<string>();
  #finder: Finder | undefined;

  /** As they were added, with those that are too short to hide in a text. */
  get values(): ReadonlySet<string> {
    return this.#values;
  }

  add(...values: string[]): void {
    for (const value of values) this.#values.add(value);
    for (const form of values.flatMap(formsOf)) this.#forms.add(form);
    this.#finder = undefined;
  }

  /** Another that hides these too. One after the other, each would break up a value that holds one of its own. */
  with(values: readonly string[]): Redactor {
    const both = new Redactor();
    for (const form of [...this.#forms, ...values.flatMap(formsOf)]) both.#forms.add(form);
    return both;
  }

  /** Every line break stays, even inside a secret. */
  redact(text: string): string {
    const hidden = this.#hidden(text);
    let [result, shownFrom] = ["", 0];
    for (let start = hidden.indexOf(1); start !== -1; start = hidden.indexOf(1, shownFrom)) {
      const end = hidden.indexOf(0, start);
      result += text.slice(shownFrom, start) + text.slice(start, end).replace(/[^\n]+/g, REDACTED);
      shownFrom = end;
    }
    return result + text.slice(shownFrom);
  }

  /** Where a secret may have begun that the text ends too soon to show. Its length, if none has. */
  safeLength(text: string): number {
    const finder = (this.#finder ??= new Finder(this.#forms));
    let length = text.length;
    for (const { text: read, starts } of decodingsOf(text)) {
      const whole = read.replace(UNFINISHED_ESCAPE, "");
      const ends = [read, whole].map((part) => part.length - finder.unfinished(caseless(part)));
      const start = Math.min(...ends, UNFINISHED_TOKEN.exec(whole)?.index ?? read.length);
      if (start < read.length) length = Math.min(length, starts[start] ?? 0);
    }
    return length;
  }

  /** Whether `redact` would change the text. */
  holdsSecret(text: string): boolean {
    return this.#hidden(text).includes(1);
  }

  /** A 1 for each character to hide, and a last 0. */
  #hidden(text: string): Uint8Array {
    const finder = (this.#finder ??= new Finder(this.#forms));
    const hidden = new Uint8Array(text.length + 1);
    for (const [start, end] of matches(text, TOKEN)) hidden.fill(1, start, end);
    for (const decoding of decodingsOf(text)) {
      const found = finder.find(caseless(decoding.text));
      for (const [start, end] of [...found, ...matches(decoding.text, TOKEN_IN_DECODED_TEXT)]) {
        hidden.fill(1, decoding.starts[start], decoding.ends[end - 1]);
      }
    }
    return hidden;
  }
}

function matches(text: string, pattern: RegExp): [start: number, end: number][] {
  return Array.from(text.matchAll(pattern), (match) => [match.index, match.index + match[0].length]);
}
