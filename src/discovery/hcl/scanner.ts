import { bare, childrenOf, type Expression, literal, UNREAD } from "./expression.ts";

/** No syntax tree is deeper, so whatever walks one may recurse. */
export const MAX_NESTING = 500;
/** About 60 MB, with the blocks and attributes. A value that does not fit is checked for its syntax, and left unread. */
const MAX_NODES = 600_000;
/** Each label counts as a block, as does each object of the JSON form that may be one. */
export const MAX_BLOCKS = 500_000;
const MAX_SHARED = 5000;

const NAME = /[\p{ID_Start}_][\p{ID_Continue}-]*/uy;

/** It is no Error, because a JSON file may have a million strings that are no templates, and each would collect a stack trace. */
export class SyntaxFault {
  readonly kind: "invalid" | "too-deep" | "too-many-blocks";
  readonly line: number;

  constructor(kind: SyntaxFault["kind"], line: number) {
    this.kind = kind;
    this.line = line;
  }
}

/** Limits the size of one file's syntax tree, together with the templates inside its JSON strings. */
class SyntaxBudget {
  nodes = 0;
  depth = 0;
  blocks = 0;
  readonly #shared = {
    text: new Map<string, Expression>(),
    bare: new Map<string, Expression>(),
    name: new Map<string, Expression>(),
  };

  get spent(): boolean {
    return this.nodes > MAX_NODES;
  }

  keep(node: Expression): Expression {
    return ++this.nodes > MAX_NODES ? UNREAD : node;
  }

  /** Most words of a file repeat, so one node serves for each. */
  leaf(kind: "text" | "bare" | "name", word: string): Expression {
    this.nodes += 1;
    const shared = this.#shared[kind];
    const known = shared.get(word);
    if (known !== undefined) return known;
    const node: Expression = kind === "name" ? { kind, name: word } : kind === "bare" ? bare(word) : literal(word);
    if (shared.size < MAX_SHARED) shared.set(word, node);
    return node;
  }
}

/** A position in a text. It only moves forward, so reading takes linear time. */
export class Scanner {
  readonly text: string;
  readonly budget: SyntaxBudget;
  at = 0;
  #line: number;
  #nextBreak: number;

  constructor(text: string, budget = new SyntaxBudget(), firstLine = 1) {
    this.text = text;
    this.budget = budget;
    this.#line = firstLine;
    this.#nextBreak = text.indexOf("\n");
  }

  get line(): number {
    while (this.#nextBreak !== -1 && this.#nextBreak < this.at) {
      this.#line += 1;
      this.#nextBreak = this.text.indexOf("\n", this.#nextBreak + 1);
    }
    return this.#line;
  }

  get done(): boolean {
    return this.at >= this.text.length;
  }

  /** At the end of the text, the fault is where the bracket that is still open was opened. */
  fail(opened?: number): never {
    throw new SyntaxFault("invalid", this.done && opened !== undefined ? opened : this.line);
  }

  /** Passes blanks and comments, and line breaks if they mean nothing here. Gives the next character. */
  peek(overLines: boolean): string {
    const { text } = this;
    for (;;) {
      const next = text.charAt(this.at);
      const isBlank = next === " " || next === "\t" || (next === "\r" && text[this.at + 1] === "\n");
      if (isBlank || (overLines && next === "\n")) {
        this.at += 1;
      } else if (next === "#" || (next === "/" && text[this.at + 1] === "/")) {
        const end = text.indexOf("\n", this.at);
        this.at = end === -1 ? text.length : end;
      } else if (next === "/" && text[this.at + 1] === "*") {
        const [opened, end] = [this.line, text.indexOf("*/", this.at + 2)];
        this.at = end === -1 ? text.length : end + 2;
        if (end === -1) this.fail(opened);
      } else {
        return next;
      }
    }
  }

  take(word: string, overLines = true): boolean {
    this.peek(overLines);
    if (!this.text.startsWith(word, this.at)) return false;
    this.at += word.length;
    return true;
  }

  need(word: string, opened?: number): void {
    if (!this.take(word)) this.fail(opened);
  }

  /** `pattern` is sticky. */
  match(pattern: RegExp): string | undefined {
    const start = this.at;
    pattern.lastIndex = start;
    if (!pattern.test(this.text)) return undefined;
    this.at = pattern.lastIndex;
    return this.text.slice(start, this.at);
  }

  name(overLines = true): string | undefined {
    this.peek(overLines);
    return this.match(NAME);
  }

  keyword(word: string): boolean {
    this.peek(true);
    const start = this.at;
    if (this.text.startsWith(word, start) && this.match(NAME) === word) return true;
    this.at = start;
    return false;
  }

  enter(): void {
    this.limit(++this.budget.depth);
  }

  leave(): void {
    this.budget.depth -= 1;
  }

  countBlock(): void {
    this.budget.nodes += 2;
    if (++this.budget.blocks > MAX_BLOCKS) throw new SyntaxFault("too-many-blocks", this.line);
  }

  limit(depth: number): void {
    if (depth > MAX_NESTING) throw new SyntaxFault("too-deep", this.line);
  }

  /** Reads one whole value, such as an attribute's, and holds it to the limits. */
  whole(read: () => Expression): Expression {
    const { budget, line } = this;
    const before = budget.nodes;
    const value = read();
    if (value.kind === "text" || value.kind === "null" || budget.spent) {
      budget.nodes = before;
      return value.kind === "text" || value.kind === "null" ? value : UNREAD;
    }
    // A chain deepens the tree without deepening the recursion that reads it.
    const room = MAX_NESTING - budget.depth;
    if (budget.nodes - before > room && isDeeper(value, room)) throw new SyntaxFault("too-deep", line);
    return value;
  }
}

function isDeeper(expression: Expression, room: number): boolean {
  return room < 0 || childrenOf(expression).some((child) => isDeeper(child, room - 1));
}

/** A list that was pushed to has room for 16 more items, which would double the size of a syntax tree. */
export function trimmed<T>(items: T[]): T[] {
  return items.length === 0 ? NOTHING : items.slice();
}

const NOTHING: never[] = [];
