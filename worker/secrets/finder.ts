const ELLIPSIS = "…".charCodeAt(0);
const MIN_CUT_LENGTH = 6;

class Prefix {
  readonly length: number;
  readonly last: number;
  /** The longest proper suffix of this prefix that is a prefix too. */
  fallback: Prefix | null = null;
  /** The length of the longest word that ends here. */
  found = 0;
  /** Most prefixes go on in one way only, and a map for each would take ten times the memory. */
  #first: Prefix | undefined;
  #others: Map<number, Prefix> | undefined;

  constructor(length: number, last: number) {
    this.length = length;
    this.last = last;
  }

  next(code: number): Prefix | undefined {
    return this.#first?.last === code ? this.#first : this.#others?.get(code);
  }

  extend(code: number): Prefix {
    const longer = new Prefix(this.length + 1, code);
    if (this.#first === undefined) this.#first = longer;
    else (this.#others ??= new Map()).set(code, longer);
    return longer;
  }

  extensions(): Prefix[] {
    return this.#first === undefined ? [] : [this.#first, ...(this.#others?.values() ?? [])];
  }
}

/** Aho-Corasick: one pass over a text finds every word, however many there are and however they overlap. */
export class Finder {
  readonly #root = new Prefix(0, 0);

  constructor(words: Iterable<string>) {
    for (const word of words) {
      let prefix = this.#root;
      for (let index = 0; index < word.length; index += 1) {
        prefix = prefix.next(word.charCodeAt(index)) ?? prefix.extend(word.charCodeAt(index));
      }
      prefix.found = word.length;
    }
    const queue = [this.#root];
    for (const prefix of queue) {
      for (const longer of prefix.extensions()) {
        longer.fallback = this.#step(prefix.fallback, longer.last);
        longer.found ||= longer.fallback.found;
        queue.push(longer);
      }
    }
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

  #step(from: Prefix | null, code: number): Prefix {
    for (let prefix = from; prefix !== null; prefix = prefix.fallback) {
      const longer = prefix.next(code);
      if (longer !== undefined) return longer;
    }
    return this.#root;
  }
}
