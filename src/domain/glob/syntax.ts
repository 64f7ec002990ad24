import { inName, type Token } from "./automaton.ts";

/**
 * `doublestar` is the Go library behind OpenTofu's `fileset` and atlantis.yaml's directories. Unlike Planlock, it has
 * `\` as an escape, `[!…]` as a negation, and `{a}` as a choice of one.
 */
export type Dialect = "planlock" | "doublestar";

const CLASS: Record<Dialect, RegExp> = {
  planlock: /\[(\^?)(\]?[^\]]*)\]/suy,
  doublestar: /\[([!^]?)((?:\\.|[^\]\\])*)\]/suy,
};
const RANGE: Record<Dialect, RegExp> = {
  planlock: /(.)(?:-(.))?/gsu,
  doublestar: /\\?(.)(?:-\\?(.))?/gsu,
};
const PIECE: Record<Dialect, RegExp> = { planlock: /\*+|./suy, doublestar: /\*+|\\.|./suy };

export function literal(text: string): Token[] {
  return Array.from(text, (character) => ({ kind: "text", character }));
}

function readAt(expression: RegExp, pattern: string, index: number): RegExpExecArray | null {
  expression.lastIndex = index;
  return expression.exec(pattern);
}

/** Each piece is a character, an escape, a run of stars or a whole class. */
function piecesOf(pattern: string, dialect: Dialect): string[] {
  const pieces: string[] = [];
  // If one `[` is never closed then no later one is, so the rest is searched only once.
  let closes = true;
  for (let index = 0; index < pattern.length;) {
    const opens: boolean = closes && pattern[index] === "[";
    const found: RegExpExecArray | null = opens ? readAt(CLASS[dialect], pattern, index) : null;
    if (opens) closes = found !== null;
    const piece = (found ?? readAt(PIECE[dialect], pattern, index))?.[0] ?? pattern.slice(index);
    pieces.push(piece);
    index += piece.length;
  }
  return pieces;
}

/** The braces and commas that make alternatives, by their place. All others are text. */
function groupMarks(pieces: readonly string[], dialect: Dialect): Map<number, "open" | "or" | "close"> {
  const marks = new Map<number, "open" | "or" | "close">();
  const unclosed: { open: number; commas: number[] }[] = [];
  for (const [index, piece] of pieces.entries()) {
    if (piece === "{") unclosed.push({ open: index, commas: [] });
    if (piece === ",") unclosed.at(-1)?.commas.push(index);
    const group = piece === "}" ? unclosed.pop() : undefined;
    if (group === undefined || (group.commas.length === 0 && dialect === "planlock")) continue;
    marks.set(group.open, "open").set(index, "close");
    for (const comma of group.commas) marks.set(comma, "or");
  }
  return marks;
}

const point = (character: string): number => character.codePointAt(0) ?? 0;

function classTokens(piece: string, dialect: Dialect): Token[] {
  const [, negation = "", members = ""] = readAt(CLASS[dialect], piece, 0) ?? [];
  const ranges = [...members.matchAll(RANGE[dialect])].map(([, low = "", high = low]) => ({
    low: point(low),
    high: point(high),
  }));
  const isListed = (at: number): boolean => ranges.some(({ low, high }) => low <= at && at <= high);
  const one: Token = { kind: "one", accepts: (each) => inName(each) && isListed(point(each)) === (negation === "") };
  if (dialect !== "planlock" || /[-*+?.^${}(|)[\]]/.test(negation + members)) return [one];
  // A plain list also matches its own text, so `env[1]/**` needs no escapes.
  return [{ kind: "open" }, one, { kind: "or" }, ...literal(piece), { kind: "close" }];
}

export function tokensOf(pattern: string, dialect: Dialect): Token[] {
  const pieces = piecesOf(pattern, dialect);
  const marks = groupMarks(pieces, dialect);
  const groupsStartName: boolean[] = [];
  let startsName = true;
  return pieces.flatMap((piece, index): Token | Token[] => {
    const mark = marks.get(index);
    const whole = startsName;
    if (mark === "open") groupsStartName.push(startsName);
    if (mark === "close") groupsStartName.pop();
    startsName = mark === "open" || mark === "or" ? groupsStartName.at(-1) === true : piece === "/";

    if (mark !== undefined) return { kind: mark };
    if (piece === "**" && whole) return { kind: "directories" };
    if (piece.startsWith("*")) return { kind: "many", accepts: inName };
    if (piece === "?") return { kind: "one", accepts: inName };
    if (piece.startsWith("[") && piece.length > 1) return classTokens(piece, dialect);
    return literal(piece.startsWith("\\") ? piece.slice(1) || piece : piece);
  });
}
