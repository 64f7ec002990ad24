import { toNumber } from "../conversions.ts";
import { ANYTHING, concatenate, definite, isCollection, isExact, isNumber, list, markedText } from "../values.ts";
import { plain, ROOT, union, type Value, type Values } from "../values.ts";
import { allowLength, type Arguments, type Builtins, fail, textOf, undecided } from "./arguments.ts";
import { quote } from "./encodings.ts";
import { lettersOf } from "./text.ts";

const VERB = /%(?:%|([-0]?)([1-9]\d{0,3})?(?:\[([1-9]\d?)\])?([sdvq])|)/g;

export const FORMATS: Builtins = {
  format: [1, Infinity, (args) => [format(textOf([args.value(0)]), args.values.slice(1))]],
  formatlist: [1, Infinity, formatlist],
  join: [2, Infinity, join],
};

function format(pattern: string, values: Values): string {
  let [next, used, length] = [0, 0, pattern.length];
  const text = pattern.replace(VERB, (whole, flag?: string, width?: string, position?: string, verb?: string) => {
    if (verb === undefined) return whole === "%%" ? "%" : undecided();
    next = position === undefined ? next + 1 : Number(position);
    used = Math.max(used, next);
    const value = values[next - 1];
    const piece = pad(value === undefined ? fail() : print(verb, value), Number(width ?? 0), flag ?? "", verb);
    allowLength((length += piece.length));
    return piece;
  });
  return used < values.length ? fail() : text;
}

function print(verb: string, value: Value): string {
  if (verb === "v" && (value === null || isCollection(value))) undecided();
  // `%v` gives other numbers with an exponent.
  const size = verb === "v" && isNumber(value) && value !== 0n ? Math.abs(Number(value)) : 1;
  if (size >= 1e6 || size < 1e-4) undecided();
  if (verb !== "d") return verb === "q" ? quote(textOf([value])) : textOf([value]);
  const [number = null] = toNumber(value);
  if (typeof number === "bigint") return String(number);
  return number === null || typeof number === "number" ? fail() : undecided();
}

function pad(text: string, width: number, flag: string, verb: string): string {
  if (width === 0) return text;
  if (text.includes(ROOT) || (flag === "0" && verb === "d" && text.startsWith("-"))) undecided();
  const padding = (flag === "0" ? "0" : " ").repeat(Math.max(0, width - lettersOf(plain(text)).length));
  return flag === "-" ? text + padding : padding + text;
}

/** A pattern of plain verbs keeps whatever is known of its arguments. */
export function formatLoosely(patterns: Values, args: readonly Values[]): Values | undefined {
  const pattern = markedText(patterns);
  if (pattern === undefined || /%(?![sdv])/.test(pattern)) return undefined;
  const printed = (verb: string, value: Value): Values => {
    if (verb === "s" || (typeof value === "string" && !isExact(value))) return [value];
    if (verb === "d") return toNumber(value);
    if (typeof value === "string" || typeof value === "boolean") return [value];
    return isNumber(value) && /^\d{1,6}$/.test(String(value)) ? [value] : ANYTHING;
  };
  const pieces = pattern.split(/%([sdv])/);
  if (pieces.length !== 2 * args.length + 1 || args.length > 100) return undefined;
  return concatenate(
    pieces.map((piece, index) =>
      index % 2 === 0 ? [piece] : union((args[(index - 1) / 2] ?? ANYTHING).map((value) => printed(piece, value))),
    ),
  );
}

function formatlist(args: Arguments): Values {
  const pattern = textOf([args.value(0)]);
  const columns = args.each((position) => {
    const value = args.values[position] ?? undecided();
    return isCollection(args.value(position)) && definite([value])?.shape !== "map" ? args.items(position) : null;
  }, 1);
  const lengths = new Set(columns.flatMap((column) => column?.length ?? []));
  const [rows = 1] = lengths.size > 1 ? fail() : lengths;
  args.context.budget.allow(rows * (1 + columns.length));
  return list(
    Array.from({ length: rows }, (_, row) => {
      const cells = columns.map((column, position) => column?.[row] ?? [args.value(position + 1)]);
      const text = format(pattern, cells.every((cell) => cell.length === 1) ? cells.flat() : undecided());
      args.context.budget.spend(text.length / 64);
      return [text.normalize()];
    }),
  );
}

function join(args: Arguments): Values {
  const separator = textOf([args.value(0)]);
  const lists = args.each((position) => args.items(position), 1);
  const texts = lists.flat().map(textOf);
  allowLength(texts.reduce((sum, text) => sum + text.length + separator.length, 0));
  return [texts.join(separator)];
}
