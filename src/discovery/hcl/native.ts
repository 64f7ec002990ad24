import { type Expression, type Loop, NULL, OPAQUE, SPLAT_ITEM, TRUE } from "./expression.ts";
import { type Scanner, SyntaxFault, trimmed } from "./scanner.ts";
import { type Grammar, heredoc, quoted } from "./template.ts";

type Entry = [Expression, Expression];

const NUMBER = /\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
/** `a.0.1` is not valid, as the tools take `0.1` for one number. */
const DIGITS = /\d+(?!\.?\d)/y;
/** In code that Terragrunt generates, these marks stand for text that cannot be known. */
const GAP = /[\uE000\uE001]+/y;
const OPERATOR = /\|\||&&|[=!]=|[<>]=?|[-+*/%]/y;
const TOP_LEVEL_ITEM = /\n(?=[A-Za-z_])/g;
const MAX_FAULTS = 1000;
const PRECEDENCE = new Map(
  ["||", "&&", "== !=", "< <= > >=", "+ -", "* / %"].flatMap((row, level) =>
    row.split(" ").map((operator) => [operator, level] as const),
  ),
);

/** HCL's native syntax. `overLines` says that a line break does not end the expression, as between brackets. */
export class NativeSyntax implements Grammar {
  readonly scanner: Scanner;

  constructor(scanner: Scanner) {
    this.scanner = scanner;
  }

  /** After a fault it goes on at the next line that is not indented, to make out as much as it can. */
  file(): { body: Expression; fault: SyntaxFault | null } {
    const { scanner } = this;
    const entries: Entry[] = [];
    const attributes = new Set<string>();
    let fault: SyntaxFault | null = null;
    let faults = 0;
    while (!scanner.done) {
      try {
        while (scanner.peek(true) !== "") entries.push(this.#item(attributes));
      } catch (error) {
        if (!(error instanceof SyntaxFault)) throw error;
        fault ??= error;
        if (++faults > MAX_FAULTS) break;
        scanner.budget.depth = 0;
        TOP_LEVEL_ITEM.lastIndex = scanner.at;
        scanner.at = TOP_LEVEL_ITEM.test(scanner.text) ? TOP_LEVEL_ITEM.lastIndex : scanner.text.length;
      }
    }
    return { body: { kind: "object", entries }, fault };
  }

  #item(attributes: Set<string>): Entry {
    const { scanner } = this;
    const name = scanner.name() ?? scanner.fail();
    const key = this.#label(name);
    if (!scanner.take("=", false)) return [key, this.#block(scanner.line)];
    if (attributes.has(name)) scanner.fail();
    attributes.add(name);
    scanner.budget.nodes += 1;
    const value = scanner.whole(() => this.expression(false));
    if (!["\n", "}", ""].includes(scanner.peek(false))) scanner.fail();
    return [key, value];
  }

  #label(word: string): Expression {
    return this.scanner.whole(() => this.scanner.budget.leaf("text", word));
  }

  #block(line: number): Expression {
    const { scanner } = this;
    scanner.enter();
    scanner.countBlock();
    let entries: Entry[] = [];
    if (scanner.take("{", false)) {
      const attributes = new Set<string>();
      while (!scanner.take("}")) entries.push(scanner.done ? scanner.fail(line) : this.#item(attributes));
      entries = trimmed(entries);
    } else {
      const label = scanner.take('"', false)
        ? scanner.whole(() => quoted(this))
        : this.#label(scanner.name(false) ?? scanner.fail());
      entries = [[label.kind === "text" ? label : scanner.fail(), this.#block(line)]];
    }
    scanner.leave();
    return { kind: "object", entries, line };
  }

  expression(overLines: boolean): Expression {
    const { scanner } = this;
    scanner.enter();
    let result = this.#operation(0, overLines);
    if (scanner.take("?", overLines)) {
      const chosen = this.expression(overLines);
      if (!scanner.take(":", overLines)) scanner.fail();
      result = this.#keep({ kind: "conditional", condition: result, options: [chosen, this.expression(overLines)] });
    }
    scanner.leave();
    return result;
  }

  #operation(lowest: number, overLines: boolean): Expression {
    const { scanner } = this;
    let left = this.#steps(this.#term(overLines), overLines);
    for (let length = 1; ; length++) {
      scanner.peek(overLines);
      const start = scanner.at;
      const operator = scanner.match(OPERATOR) ?? "";
      const level = PRECEDENCE.get(operator) ?? -1;
      if (level < lowest) {
        scanner.at = start;
        return left;
      }
      scanner.limit(length);
      scanner.enter();
      left = this.#keep({ kind: "operation", operator, parts: [left, this.#operation(level + 1, overLines)] });
      scanner.leave();
    }
  }

  /** After `[*]` every step applies to each item. After `.*` only those that are written with a dot do. */
  #steps(start: Expression, overLines: boolean, dotsOnly = false): Expression {
    const { scanner } = this;
    let target = start;
    for (let length = 1; ; length++) {
      const next = scanner.peek(overLines);
      const dot = next === "." && !scanner.text.startsWith("...", scanner.at);
      if (!dot && (next !== "[" || dotsOnly)) return target;
      scanner.limit(length);
      scanner.at += 1;
      if (scanner.take("*", !dot)) {
        if (dotsOnly) scanner.fail();
        if (!dot) scanner.need("]");
        scanner.enter();
        const each = this.#steps(scanner.budget.leaf("name", SPLAT_ITEM), overLines, dot);
        scanner.leave();
        target = this.#keep({ kind: "splat", target, each });
      } else {
        target = this.#keep({ kind: "step", target, key: dot ? this.#attribute(overLines) : this.#enclosed("]") });
      }
    }
  }

  #attribute(overLines: boolean): Expression {
    const { scanner } = this;
    const name = scanner.name(overLines);
    if (name !== undefined) return scanner.budget.leaf("text", name);
    return scanner.budget.leaf("bare", scanner.match(DIGITS) ?? scanner.fail());
  }

  #enclosed(closer: string): Expression {
    const { line } = this.scanner;
    const inner = this.expression(true);
    this.scanner.need(closer, line);
    return inner;
  }

  #term(overLines: boolean): Expression {
    const { scanner } = this;
    const next = scanner.peek(overLines);
    if (next === "" || !'"([{<-!'.includes(next)) return this.#word(overLines);
    scanner.at += 1;
    if (next === '"') return quoted(this);
    if (next === "<") return heredoc(this);
    if (next === "(") return this.#enclosed(")");
    if (next === "[") return this.#list();
    if (next === "{") return this.#object();
    scanner.enter();
    const operand = this.#steps(this.#term(overLines), overLines);
    scanner.leave();
    if (next === "-" && operand.kind === "text" && operand.bare === true && /^\d/.test(operand.value))
      return scanner.budget.leaf("bare", `-${operand.value}`);
    return this.#keep({ kind: "operation", operator: next, parts: [operand] });
  }

  #word(overLines: boolean): Expression {
    const { scanner } = this;
    let name = scanner.name(overLines);
    if (name === undefined) {
      if (scanner.match(GAP) !== undefined) return OPAQUE;
      return scanner.budget.leaf("bare", scanner.match(NUMBER) ?? scanner.fail());
    }
    const { line } = scanner;
    while (scanner.take("::", overLines)) name += `::${scanner.name(overLines) ?? scanner.fail()}`;
    if (scanner.take("(", overLines)) return this.#call(name.replace(/^core::/, ""), line);
    if (name.includes("::")) scanner.fail();
    return name === "null" ? NULL : scanner.budget.leaf(name === "true" || name === "false" ? "bare" : "name", name);
  }

  #call(name: string, line: number): Expression {
    const args = this.#items(")", line);
    const spread = this.scanner.take("...");
    this.scanner.need(")", line);
    return this.#keep({ kind: "call", name, args, line, spread });
  }

  #list(): Expression {
    const { scanner } = this;
    const { line } = scanner;
    const list = scanner.keyword("for")
      ? this.#loop(false)
      : this.#keep({ kind: "list", items: this.#items("]", line) });
    scanner.need("]", line);
    return list;
  }

  #items(closer: string, line: number): Expression[] {
    const { scanner } = this;
    const items: Expression[] = [];
    while (scanner.peek(true) !== closer) {
      const item = scanner.done ? scanner.fail(line) : this.expression(true);
      if (!scanner.budget.spent) items.push(item);
      if (!scanner.take(",")) break;
    }
    return trimmed(items);
  }

  #object(): Expression {
    const { scanner } = this;
    const { line } = scanner;
    if (scanner.keyword("for")) {
      const loop = this.#loop(true);
      scanner.need("}", line);
      return loop;
    }
    const entries: Entry[] = [];
    while (!scanner.take("}")) {
      if (scanner.done) scanner.fail(line);
      const key = this.#key();
      if (!scanner.take("=", false) && !scanner.take(":", false)) scanner.fail();
      const value = this.expression(false);
      if (!scanner.budget.spent) entries.push([key, value]);
      if (!scanner.take(",", false) && !["\n", "}"].includes(scanner.peek(false))) scanner.fail(line);
    }
    return this.#keep({ kind: "object", entries: trimmed(entries) });
  }

  /** A name that stands alone is the key itself, even `null`. In parentheses or a template it is an expression. */
  #key(): Expression {
    const { scanner } = this;
    const enclosed = ["(", '"'].includes(scanner.peek(true));
    const key = this.expression(false);
    if (enclosed || (key.kind !== "name" && key.kind !== "null")) return key;
    return scanner.budget.leaf("text", key.kind === "name" ? key.name : "null");
  }

  loopHead(): Pick<Loop, "names" | "source"> {
    const { scanner } = this;
    const first = scanner.name() ?? scanner.fail();
    const names = scanner.take(",") ? [first, scanner.name() ?? scanner.fail()] : [first];
    if (!scanner.keyword("in")) scanner.fail();
    return { names, source: this.expression(true) };
  }

  #loop(keyed: boolean): Expression {
    const { scanner } = this;
    const { names, source } = this.loopHead();
    scanner.need(":");
    const key = keyed ? this.#enclosed("=>") : null;
    const value = this.expression(true);
    const result = !keyed ? "list" : scanner.take("...") ? "groups" : "object";
    const test = scanner.keyword("if") ? this.expression(true) : TRUE;
    return this.#keep({ kind: "for", names, source, key, value, test, result });
  }

  #keep(node: Expression): Expression {
    return this.scanner.budget.keep(node);
  }
}
