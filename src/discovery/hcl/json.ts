import { type Expression, NULL } from "./expression.ts";
import { type Scanner, trimmed } from "./scanner.ts";

const BLANKS = /[ \t\n\r]*/y;
const WORD = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const STRING_STOP = /"|\\./gs;
/** `resource`, its type, its name and an attribute. Below that, a value that is too large can be left unread. */
const LEVELS_OF_BLOCKS = 4;

/** Unlike `JSON.parse` it keeps repeated keys, which HCL allows, and every digit of a number. */
export class JsonSyntax {
  readonly #scanner: Scanner;
  readonly #meaning: (text: string) => Expression;

  /** `meaning` decides whether a string is a template. */
  constructor(scanner: Scanner, meaning: (text: string) => Expression) {
    this.#scanner = scanner;
    this.#meaning = meaning;
  }

  file(): Expression {
    const body = this.#value(0);
    this.#scanner.match(BLANKS);
    return this.#scanner.done ? body : this.#scanner.fail();
  }

  /** `level` counts the objects around it. */
  #value(level: number): Expression {
    const scanner = this.#scanner;
    scanner.enter();
    const value = level === LEVELS_OF_BLOCKS ? scanner.whole(() => this.#any(level + 1)) : this.#any(level);
    scanner.leave();
    return value;
  }

  #any(level: number): Expression {
    const scanner = this.#scanner;
    if (this.#take("{")) {
      if (level < LEVELS_OF_BLOCKS) scanner.countBlock();
      const entries = this.#until("}", level, (): [Expression, Expression] => {
        const key = this.#take('"') ? this.#string() : scanner.fail();
        return [key, this.#take(":") ? this.#value(level + 1) : scanner.fail()];
      });
      return this.#keep(level, { kind: "object", entries });
    }
    if (this.#take("[")) {
      // Blocks come in lists of objects, and never in lists of lists.
      const item = (): Expression => this.#value(this.#next() === "{" ? level : Math.max(level, LEVELS_OF_BLOCKS));
      return this.#keep(level, { kind: "list", items: this.#until("]", level, item) });
    }
    if (this.#take('"')) return this.#string();
    const word = scanner.match(WORD) ?? scanner.fail();
    return word === "null" ? NULL : scanner.whole(() => scanner.budget.leaf("bare", word));
  }

  #keep(level: number, node: Expression): Expression {
    return level > LEVELS_OF_BLOCKS ? this.#scanner.budget.keep(node) : node;
  }

  #until<T>(closer: string, level: number, read: () => T): T[] {
    const items: T[] = [];
    if (this.#take(closer)) return trimmed(items);
    do {
      const item = read();
      if (level <= LEVELS_OF_BLOCKS || !this.#scanner.budget.spent) items.push(item);
    } while (this.#take(","));
    return this.#take(closer) ? trimmed(items) : this.#scanner.fail();
  }

  #string(): Expression {
    const scanner = this.#scanner;
    STRING_STOP.lastIndex = scanner.at;
    let stop: string | undefined;
    while (stop !== '"') stop = STRING_STOP.exec(scanner.text)?.[0] ?? scanner.fail();
    const end = STRING_STOP.lastIndex;
    let text: unknown;
    try {
      text = JSON.parse(scanner.text.slice(scanner.at - 1, end));
    } catch {
      scanner.fail();
    }
    scanner.at = end;
    return scanner.whole(() => this.#meaning(String(text)));
  }

  #next(): string {
    this.#scanner.match(BLANKS);
    return this.#scanner.text.charAt(this.#scanner.at);
  }

  #take(character: string): boolean {
    const found = this.#next() === character;
    if (found) this.#scanner.at += 1;
    return found;
  }
}
