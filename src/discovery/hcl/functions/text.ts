import { createHash } from "node:crypto";
import { posix } from "node:path";
import { indentOf, withoutTrailingSpace } from "../template.ts";
import { list, type Values } from "../values.ts";
import { allowLength, type Arguments, type Builtin, type Builtins, fail, undecided } from "./arguments.ts";

/** The functions that take strings and numbers, and nothing else. */
export const TEXTS: Builtins = {
  lower: ofText((text) => mapLetters(text, (letter) => letter.toLowerCase())),
  upper: ofText((text) => mapLetters(text, (letter) => letter.toUpperCase())),
  title: ofText((text) =>
    /\P{ASCII}/u.test(text) ? undecided() : text.replace(/\b[a-z]/g, (letter) => letter.toUpperCase()),
  ),
  strrev: ofText((text) => lettersOf(text).toReversed().join("")),
  chomp: ofText((text) => trim(text, "\r\n", false)),
  trimspace: ofText((text) => withoutTrailingSpace(text.slice(indentOf(text)))),
  trim: ofTwo((text, letters) => trim(text, letters, true)),
  trimprefix: ofTwo((text, prefix) => text.slice(text.startsWith(prefix) ? prefix.length : 0)),
  trimsuffix: ofTwo((text, suffix) => text.slice(0, text.length - (text.endsWith(suffix) ? suffix.length : 0))),
  startswith: ofTwo((text, prefix) => text.startsWith(prefix)),
  endswith: ofTwo((text, suffix) => text.endsWith(suffix)),
  strcontains: ofTwo((text, part) => splitAt(text, part).length > 1 || part === ""),
  split: [2, 2, split],
  substr: [3, 3, substr],
  indent: [2, 2, indent],
  basename: ofText((path) => (path === "" ? "." : posix.basename(path) || "/")),
  dirname: ofText((path) => cleanPath(path.slice(0, path.lastIndexOf("/") + 1))),
  md5: hash("md5"),
  sha1: hash("sha1"),
  sha256: hash("sha256"),
  sha512: hash("sha512"),
  base64encode: ofText((text) => Buffer.from(text).toString("base64")),
  base64decode: ofText(fromBase64),
  urlencode: ofText(urlencode),
};

function ofText(apply: (text: string) => string): Builtin {
  return [1, 1, (args) => [apply(args.text(0))]];
}

function ofTwo(apply: (text: string, other: string) => string | boolean): Builtin {
  return [2, 2, (args) => [apply(args.text(0), args.text(1))]];
}

function hash(algorithm: string): Builtin {
  return ofText((text) => createHash(algorithm).update(text).digest("hex"));
}

/** As Go's `filepath.Clean`. */
export function cleanPath(path: string): string {
  return posix.normalize(path).replace(/(?<=.)\/$/s, "");
}

/** HCL counts graphemes. In these alphabets each character is one. */
export function lettersOf(text: string): string[] {
  return /[^\t\n -\u02ff\u0370-\u0482\u4e00-\u9fff]/.test(text) ? undecided() : text.split("");
}

/** Go maps one character to one, where JavaScript may give several. */
function mapLetters(text: string, change: (letter: string) => string): string {
  if (!/\P{ASCII}/u.test(text)) return change(text);
  const changed = (letter: string): string => (change(letter).length === letter.length ? change(letter) : undecided());
  return Array.from(text, changed).join("");
}

function trim(text: string, cut: string, bothEnds: boolean): string {
  const [letters, unwanted] = [Array.from(text), new Set(cut)];
  const kept = (letter: string): boolean => !unwanted.has(letter);
  return letters.slice(bothEnds ? Math.max(0, letters.findIndex(kept)) : 0, letters.findLastIndex(kept) + 1).join("");
}

/** A search for a long text in a long text can take the product of their lengths. */
export function splitAt(text: string, separator: string): string[] {
  if (separator.length > 250 && separator.length * text.length > 10_000_000) undecided();
  return separator === "" ? Array.from(text) : text.split(separator);
}

function split(args: Arguments): Values {
  const pieces = splitAt(args.text(1), args.text(0));
  args.context.budget.allow(pieces.length);
  return list(pieces.map((piece) => [piece]));
}

function substr(args: Arguments): Values {
  const [letters, offset, length] = [lettersOf(args.text(0)), args.integer(1), args.integer(2)];
  // With a negative offset, the tools take a length of 0 for the whole rest.
  if (offset < 0 && length === 0) undecided();
  const rest = letters.slice(offset);
  return [(length < 0 ? rest : rest.slice(0, length)).join("")];
}

function indent(args: Arguments): Values {
  const [spaces, lines] = [args.integer(0), args.text(1).split("\n")];
  allowLength(spaces * lines.length);
  return spaces < 0 ? fail() : [lines.join(`\n${" ".repeat(spaces)}`)];
}

/** Node reads what Go refuses, so only text that is written back the same is decoded. */
function fromBase64(encoded: string): string {
  const text = Buffer.from(encoded, "base64").toString();
  return Buffer.from(text).toString("base64") === encoded ? text : undecided();
}

function urlencode(text: string): string {
  const escaped = (byte: number): string => `%${byte.toString(16).toUpperCase().padStart(2, "0")}`;
  return text.replace(/[^\w.~-]/gu, (letter) =>
    letter === " " ? "+" : Array.from(Buffer.from(letter), escaped).join(""),
  );
}
