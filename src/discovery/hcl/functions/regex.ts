import { setFlagsFromString } from "node:v8";
import { ANYTHING, list, object, tuple, type Values } from "../values.ts";
import { allowLength, type Arguments, type Builtins, fail, undecided } from "./arguments.ts";
import { splitAt } from "./text.ts";

const LINEAR = "gl";

const MAX_PATTERN = 500;
const MAX_SUBJECT = 2000;
/** POSIX classes, and escapes and forms that JavaScript would accept with another meaning. */
const FOREIGN = /\[:|\[\^?\]|\\[^dDwWsSbBnrt!-/:-@[-`{-~]|\(\?<|\{,|\\[dws]-[^\]]/;
/** `.` and `\s` differ on other characters. */
const UNUSUAL = /[^\t\n -~\u00c0-\u1000]/;

export const REGEXES: Builtins = {
  regex: [2, 2, (args) => capturesOf(matchesOf(args, args.text(0), args.text(1), 1)[0] ?? fail(), args)],
  regexall: [2, 2, (args) => list(matchesOf(args, args.text(0), args.text(1)).map((match) => capturesOf(match, args)))],
  replace: [3, 3, replace],
};

function matchesOf(args: Arguments, pattern: string, text: string, most = Infinity): RegExpExecArray[] {
  const unfit = pattern.length > MAX_PATTERN || text.length > MAX_SUBJECT || UNUSUAL.test(pattern + text);
  const expression = unfit || FOREIGN.test(pattern.replaceAll("\\\\", "")) ? undecided() : compile(pattern);
  const matches: RegExpExecArray[] = [];
  // Each search may read the whole text, and a counted repeat copies what it repeats.
  const cost = 1 + (text.length * pattern.length * (pattern.includes("{") ? 16 : 1)) / 256;
  for (let end = -1; matches.length < most;) {
    args.context.budget.spend(cost);
    const match = expression.exec(text);
    if (match === null) break;
    if (match[0] === "") expression.lastIndex += 1;
    // Go passes over an empty match that directly follows another.
    if (match[0] !== "" || match.index !== end) matches.push(match);
    end = match.index + match[0].length;
  }
  return matches;
}

function compile(pattern: string): RegExp {
  // Gives RegExp the `l` flag, with which matching takes linear time, as it does in Go. The patterns are a repository's.
  // It is not set at start-up, because any new flag makes V8 reject the code cache of Node's own modules.
  setFlagsFromString("--enable-experimental-regexp-engine");
  try {
    return new RegExp(pattern.replaceAll("(?P<", "(?<"), LINEAR);
  } catch {
    return undecided();
  }
}

function capturesOf(match: RegExpExecArray, args: Arguments): Values {
  // JavaScript forgets a capture when its group repeats or matches nothing, and Go does not.
  const capture = (text: string | undefined): Values =>
    text !== undefined ? [text] : /\)[*+?{]/.test(args.text(0)) ? ANYTHING : [null];
  if (match.groups === undefined) return match.length > 1 ? tuple(match.slice(1).map(capture)) : [match[0]];
  const named = Object.entries(match.groups);
  return named.length === match.length - 1 ? object(named.map(([name, text]) => [name, capture(text)])) : fail();
}

function replace(args: Arguments): Values {
  const [text, wanted, replacement] = [args.text(0), args.text(1), args.text(2)];
  if (wanted.length < 2 || !wanted.startsWith("/") || !wanted.endsWith("/")) {
    const pieces = wanted === "" ? ["", ...splitAt(text, ""), ""] : splitAt(text, wanted);
    allowLength(pieces.length * replacement.length);
    return [pieces.join(replacement)];
  }
  const pattern = wanted.slice(1, -1);
  if (replacement.length > MAX_PATTERN || UNUSUAL.test(replacement) || /\$\{?\w*[^ -~]/.test(replacement)) undecided();
  let [result, end] = ["", 0];
  for (const match of matchesOf(args, pattern, text)) {
    const expanded = replacement.replace(/\$(?:\$|\{(\w+)\}|(\w+))/g, (_, braced?: string, plain?: string) => {
      const name = braced ?? plain;
      if (name === undefined) return "$";
      const found = /^(0|[1-9]\d*)$/.test(name) ? match[Number(name)] : match.groups?.[name];
      return found ?? (/\)[*+{]/.test(pattern) ? undecided() : "");
    });
    result += text.slice(end, match.index) + expanded;
    end = match.index + match[0].length;
    allowLength(result.length);
  }
  return [result + text.slice(end)];
}
