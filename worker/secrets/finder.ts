const ELLIPSIS = "…".charCodeAt(0);
const MIN_CUT_LENGTH = 6;

/** The start that the sorted words from `first` up to `end` have in common. */
class Prefix {
  readonly length: number;
  readonly first: number;
  readonly end: number;
  /** The longest proper suffix of this prefix that is a prefix too. */
  fallback: Prefix | null = null;
  /** The length of the longest word that ends here. */
  found = 0;
  /** Most prefixes go on in one way only, and a map for each would take ten times the memory. */
  only: Prefix | undefined;
  several: Map<number, Prefix | null> | undefined;

  constructor(length: number, first: number, end: number) {
    this.length = length;
    this.first = first;
    this.end = end;
  }
}

/**
 * Aho-Corasick: one pass over a text finds every word, however many there are and however they overlap. A prefix is
 * made when a text first has it, so words that never turn up, such as a state's private keys, cost no memory.
 */
export class Finder {
  readonly #words: string[];
  readonly #root: Prefix;

  constructor(words: Iterable<string>) {
    this.#words = [...new Set(words)].sort();
    this.#root = new Prefix(0, 0, this.#words.length);
  }

  /** Ranges that do not overlap. The start of a word counts too where `…` shows that the rest was cut off. */
  find(text: string): [start: number, end: number][] {
    const ranges: [number, number][] = [];
    const add = (from: number, end: number): void => {
      let start = from;
      while ((ranges.at(-1)?.[1] ?? -1) >= start) start = Math.min(start, ranges.pop()?.[0] ?? start);
      ranges.push([start, end]);
    };
    let prefix = this.#root;
    for (let index = 0; index < text.length; index += 1) {
      const code = text.charCodeAt(index);
      if (code === ELLIPSIS && prefix.length >= MIN_CUT_LENGTH) add(index - prefix.length, index);
      prefix = this.#step(prefix, code);
      if (prefix.found > 0) add(index + 1 - prefix.found, index + 1);
    }
    return ranges;
  }

  /** How many of the text's last characters are the start of a word that more text could finish. */
  unfinished(text: string): number {
    let prefix: Prefix | null = this.#root;
    for (let index = 0; index < text.length; index += 1) prefix = this.#step(prefix, text.charCodeAt(index));
    while (prefix !== null && this.#words[prefix.end - 1]?.length === prefix.length) prefix = prefix.fallback;
    return prefix?.length ?? 0;
  }

  /** A new prefix's fallback may be new too, so the search goes on down until it meets one that was known. */
  #step(from: Prefix, code: number): Prefix {
    let made: Prefix[] | undefined;
    let reached = this.#root;
    for (let prefix: Prefix | null = from; prefix !== null; prefix = prefix.fallback) {
      const longer = this.#extend(prefix, code);
      if (longer === null) continue;
      if (longer.fallback === null) {
        (made ??= []).push(longer);
      } else {
        reached = longer;
        break;
      }
    }
    for (let longer = made?.pop(); longer !== undefined; longer = made?.pop()) {
      longer.fallback = reached;
      longer.found = this.#words[longer.first]?.length === longer.length ? longer.length : reached.found;
      reached = longer;
    }
    return reached;
  }

  #extend(prefix: Prefix, code: number): Prefix | null {
    const { length, first, end } = prefix;
    if (first === end) return null;
    const [lowest, highest] = [this.#codeAt(first, length), this.#codeAt(end - 1, length)];
    if (code < lowest || code > highest) return null;
    if (lowest === highest) return (prefix.only ??= new Prefix(length + 1, first, end));
    let longer = (prefix.several ??= new Map()).get(code);
    if (longer === undefined) {
      const [start, stop] = [this.#firstFrom(prefix, code), this.#firstFrom(prefix, code + 1)];
      longer = start === stop ? null : new Prefix(length + 1, start, stop);
      prefix.several.set(code, longer);
    }
    return longer;
  }

  /** The first of the prefix's words that goes on with `code` or a higher one. */
  #firstFrom({ length, first, end }: Prefix, code: number): number {
    let [low, high] = [first, end];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.#codeAt(middle, length) < code) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** A word that has ended sorts first. */
  #codeAt(word: number, index: number): number {
    const text = this.#words[word] ?? "";
    return index < text.length ? text.charCodeAt(index) : -1;
  }
}
