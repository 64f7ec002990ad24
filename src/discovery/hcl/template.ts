import { type Expression, type Loop, TRUE } from "./expression.ts";
import { type Scanner, trimmed } from "./scanner.ts";

/** What a template needs of the syntax around it. */
export interface Grammar {
  scanner: Scanner;
  expression(overLines: boolean): Expression;
  loopHead(): Pick<Loop, "names" | "source">;
}

type Directive =
  | { directive: "if"; condition: Expression }
  | { directive: "for"; head: Pick<Loop, "names" | "source"> }
  | { directive: "else" | "endif" | "endfor" };

/** Outside quotes each line is a piece of its own, so `~` strips no further than the nearest line break. */
type Piece = string | Expression | Directive;

const QUOTED_STOP = /\$\$\{|%%\{|[$%]\{|["\\\n]/g;
const PLAIN_STOP = /\$\$\{|%%\{|[$%]\{|\n/g;
const ESCAPE = /[nrt"\\]|u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}/y;
const ESCAPES: Readonly<Record<string, string>> = { n: "\n", r: "\r", t: "\t" };
const BLANKS = /[ \t\r]*/y;
const SPACE = /\p{White_Space}/u;

/** From after the opening quote. */
export function quoted(grammar: Grammar): Expression {
  return build(grammar.scanner, piecesOf(grammar, { quoted: true }));
}

/** The whole of the scanner's text, as in a template file or a string of the JSON form. */
export function unquoted(grammar: Grammar): Expression {
  return build(grammar.scanner, piecesOf(grammar, {}));
}

/** From after the first `<`. */
export function heredoc(grammar: Grammar): Expression {
  const { scanner } = grammar;
  if (scanner.text[scanner.at++] !== "<") scanner.fail();
  const indented = scanner.take("-", false);
  const marker = scanner.name(false) ?? scanner.fail();
  if (!scanner.take("\n", false)) scanner.fail();
  const pieces = piecesOf(grammar, { marker });
  return build(scanner, indented ? unindent(pieces) : pieces);
}

function piecesOf(grammar: Grammar, { quoted, marker }: { quoted?: true; marker?: string }): Piece[] {
  const { scanner } = grammar;
  const { text, line } = scanner;
  const stops = quoted ? QUOTED_STOP : PLAIN_STOP;
  const pieces: Piece[] = [];
  let [pending, strip] = ["", false];
  const flush = (): void => {
    if (pending !== "") pieces.push(strip ? pending.slice(indentOf(pending)) : pending);
    [pending, strip] = ["", false];
  };
  while (marker === undefined || !takeMarker(scanner, marker)) {
    stops.lastIndex = scanner.at;
    const found = stops.exec(text);
    const stop = found?.[0] ?? "";
    pending += text.slice(scanner.at, found?.index);
    scanner.at = found === null ? text.length : stops.lastIndex;
    if (stop === '"' || (stop === "" && !quoted && marker === undefined)) break;
    if (stop === "") scanner.fail(line);
    if (stop === "\\") {
      const escape = scanner.match(ESCAPE) ?? scanner.fail();
      pending += escape.length > 1 ? String.fromCodePoint(parseInt(escape.slice(1), 16)) : (ESCAPES[escape] ?? escape);
    } else if (stop === "\n") {
      if (quoted) {
        scanner.at -= 1;
        scanner.fail();
      }
      pending += stop;
      flush();
    } else if (stop.length === 3) {
      pending += stop.slice(1);
    } else {
      flush();
      const last = pieces.at(-1);
      if (text[scanner.at] === "~") {
        scanner.at += 1;
        if (typeof last === "string") pieces[pieces.length - 1] = withoutTrailingSpace(last);
      }
      const opened = scanner.line;
      pieces.push(stop === "${" ? grammar.expression(true) : directiveOf(grammar));
      strip = scanner.take("~}");
      if (!strip) scanner.need("}", opened);
    }
  }
  flush();
  return pieces;
}

function takeMarker(scanner: Scanner, marker: string): boolean {
  const { at, text } = scanner;
  if (text[at - 1] !== "\n") return false;
  scanner.match(BLANKS);
  if (text.startsWith(marker, scanner.at)) {
    scanner.at += marker.length;
    scanner.match(BLANKS);
    if (scanner.done || text[scanner.at] === "\n") return true;
  }
  scanner.at = at;
  return false;
}

function directiveOf(grammar: Grammar): Directive {
  const directive = grammar.scanner.name();
  if (directive === "if") return { directive, condition: grammar.expression(true) };
  if (directive === "for") return { directive, head: grammar.loopHead() };
  if (directive === "else" || directive === "endif" || directive === "endfor") return { directive };
  return grammar.scanner.fail();
}

/** Go's white space is Unicode's, which is not quite JavaScript's. */
export function indentOf(text: string): number {
  const first = text.search(/\P{White_Space}/u);
  return first === -1 ? text.length : first;
}

export function withoutTrailingSpace(text: string): string {
  let end = text.length;
  while (end > 0 && SPACE.test(text.charAt(end - 1))) end -= 1;
  return text.slice(0, end);
}

/** `<<-` takes off as much as the least indented line has. Blank lines neither count nor change. */
function unindent(pieces: Piece[]): Piece[] {
  const endsLine = (piece: Piece | undefined): boolean => typeof piece === "string" && piece.endsWith("\n");
  const indentAt = (piece: Piece, index: number): number => {
    if (index > 0 && !endsLine(pieces[index - 1])) return Infinity;
    if (typeof piece !== "string") return 0;
    const indent = indentOf(piece);
    return indent === piece.length && endsLine(piece) ? Infinity : indent;
  };
  const least = pieces.reduce<number>((found, piece, index) => Math.min(found, indentAt(piece, index)), Infinity);
  // Backwards and in place, as a heredoc may have a million lines.
  for (let index = pieces.length - 1; index >= 0; index--) {
    const piece = pieces[index];
    if (typeof piece === "string" && indentAt(piece, index) !== Infinity) pieces[index] = piece.slice(least);
  }
  return pieces;
}

function joined(pieces: readonly Piece[], from: number, to: number): string {
  let text = "";
  for (let start = from; start < to; start += 1024) {
    text += pieces
      .slice(start, Math.min(to, start + 1024))
      .filter((line) => typeof line === "string")
      .join("");
  }
  return text;
}

function build(scanner: Scanner, pieces: readonly Piece[]): Expression {
  const { budget } = scanner;
  const [only = ""] = pieces;
  if (pieces.length <= 1 && typeof only === "string") return budget.leaf("text", only);
  // An interpolation that stands alone gives its value, of whatever type.
  if (pieces.length === 1 && typeof only !== "string" && "kind" in only) return only;
  let next = 0;

  /** Up to one of the directives in `ends`. The empty one is the end of the template. */
  function section(...ends: readonly string[]): { text: Expression; end: string } {
    scanner.enter();
    const parts: Expression[] = [];
    let end: string | undefined;
    while (end === undefined) {
      const start = next;
      while (typeof pieces[next] === "string") next += 1;
      if (next > start) parts.push(budget.leaf("text", joined(pieces, start, next)));
      const piece = pieces[next++];
      if (typeof piece !== "object") end = "";
      else if ("kind" in piece) parts.push(piece);
      else if (piece.directive === "if") parts.push(choice(piece.condition));
      else if (piece.directive === "for") parts.push(loop(piece.head));
      else end = piece.directive;
    }
    if (!ends.includes(end)) scanner.fail();
    scanner.leave();
    const [first = budget.leaf("text", "")] = parts;
    const plain = parts.length <= 1 && first.kind === "text" && first.bare === undefined;
    return { text: plain ? first : budget.keep({ kind: "template", parts: trimmed(parts) }), end };
  }

  function choice(condition: Expression): Expression {
    const { text, end } = section("else", "endif");
    const other = end === "else" ? section("endif").text : budget.leaf("text", "");
    return budget.keep({ kind: "conditional", condition, options: [text, other] });
  }

  function loop({ names, source }: Pick<Loop, "names" | "source">): Expression {
    const value = section("endfor").text;
    return budget.keep({ kind: "for", names, source, key: null, value, test: TRUE, result: "text" });
  }

  return section("").text;
}
