/** A text with something taken out or decoded. Each character knows the range of the original that it stands for. */
export interface Decoding {
  text: string;
  starts: Int32Array;
  ends: Int32Array;
}

/** White space, and the frame that the binaries draw around a diagnostic. */
const FILLER = /[\s│╷╵]+/g;
const COLOUR = /\p{Cc}\[[\d;]{0,20}m/gu;
/** A provisioner's `ADDRESS (local-exec): `, a snippet's `12: `, and the labels of most loggers. */
const LINE_PREFIX = /^(?:.{0,300}?-exec\): |.{0,300}?[:\]>|] )/gm;
const BACKSLASH_ESCAPE = /\\(?:u[\da-fA-F]{4}|U000[\da-fA-F]{5}|x[\da-fA-F]{2}|[abfnrtv"'\\/])/g;
const PERCENT_ESCAPE = /%[\da-fA-F]{2}/g;
const CONTROLS: Readonly<Record<string, string>> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };
const MAX_QUOTING_DEPTH = 3;

export function squeeze(text: string): string {
  return text.replace(FILLER, "");
}

/**
 * Encoders differ in what they escape, so the text is decoded rather than the secret encoded. A step can also spoil
 * a secret that merely looks encoded, so the text is read both with and without each.
 */
export function* decodingsOf(text: string): Generator<Decoding> {
  const places = new Int32Array(text.length + 1).map((_, index) => index);
  const original = { text, starts: places, ends: places.subarray(1) };
  for (const lines of new Set([original, rewrite(rewrite(original, COLOUR), LINE_PREFIX)])) {
    let decoding = rewrite(lines, FILLER);
    for (let depth = 0; depth <= MAX_QUOTING_DEPTH; depth += 1) {
      yield decoding;
      const bytes = rewrite(decoding, PERCENT_ESCAPE, unescaped);
      if (bytes !== decoding) yield bytes;
      const unquoted = rewrite(decoding, BACKSLASH_ESCAPE, unescaped);
      if (unquoted === decoding) break;
      decoding = unquoted;
    }
  }
}

function unescaped(escape: string): string {
  if (escape.length === 2) return squeeze(CONTROLS[escape.charAt(1)] ?? escape.charAt(1));
  return squeeze(String.fromCodePoint(Number.parseInt(escape.slice(escape.startsWith("%") ? 1 : 2), 16)));
}

/** Gives `decoding` itself when nothing matches. No replacement is longer than its match. */
function rewrite(decoding: Decoding, pattern: RegExp, replacement: (match: string) => string = () => ""): Decoding {
  if (decoding.text.search(pattern) === -1) return decoding;
  const [starts, ends] = [new Int32Array(decoding.text.length), new Int32Array(decoding.text.length)];
  let [read, written] = [0, 0];
  const put = (first: number, last: number): void => {
    starts[written] = decoding.starts[first] ?? 0;
    ends[written++] = decoding.ends[last] ?? 0;
  };
  const text = decoding.text.replace(pattern, (match: string, at: number) => {
    for (; read < at; read += 1) put(read, read);
    read += match.length;
    const result = replacement(match);
    for (let left = result.length; left > 0; left -= 1) put(at, read - 1);
    return result;
  });
  for (; read < decoding.text.length; read += 1) put(read, read);
  return { text, starts, ends };
}
