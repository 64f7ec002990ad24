import { posix } from "node:path";
import { ANYTHING, concatenate, exactly, isCollection, isExact, ROOT, select, union, type Values } from "../values.ts";
import { boolean, definite, FAILS, isSettled, itemsOf, list, merge, set, textsOf, truth } from "./known.ts";
import { equal, integer } from "./operators.ts";
import { applyPattern } from "./patterns.ts";

/** HCL's pure functions, where enough is known to be exact. Undefined leaves the call to `applyFunction`. */
export function applyExactly(name: string, args: readonly Values[]): Values | undefined {
  const [first = ANYTHING, second = ANYTHING, third] = args;
  const items = itemsOf(first);
  switch (name) {
    case "merge":
      return merge(args);
    case "lookup": {
      const found = select(first, second);
      if (definite(first) === undefined || !isSettled(second)) return union([found, third ?? FAILS]);
      return found.length > 0 ? found : (third ?? FAILS);
    }
    case "coalesce": {
      const last = args.findIndex((values) =>
        values.every((value) => value !== null && value !== "" && isSettled([value])),
      );
      return union(last === -1 ? args : args.slice(0, last + 1)).filter((value) => value !== null && value !== "");
    }
    case "tobool":
      return boolean(truth(first));
    case "tolist":
    case "values":
      return definite(first)?.shape === "map" ? sorted(first, (key) => select(first, [key])) : items && list(items);
    case "keys":
      return sorted(first, (key) => [key]);
    case "toset":
      return mapTexts(first, set);
    case "sort":
      return mapTexts(first, (texts) => listOfTexts(texts.toSorted()));
    case "distinct":
      return mapTexts(first, (texts) => listOfTexts([...new Set(texts)]));
    case "compact":
      return mapTexts(first, (texts) => listOfTexts(texts.filter((text) => text !== "")));
    case "reverse":
      return items && list(items.toReversed());
    case "concat":
      return args.every(definite) ? list(args.flatMap((values) => itemsOf(values) ?? [])) : undefined;
    case "flatten":
      return flatten(first, 0);
    case "contains": {
      const answers = items?.map((item) => equal(item, second)) ?? [undefined];
      return boolean(answers.includes(true) || (answers.includes(undefined) ? undefined : false));
    }
    case "length":
      return items && [String(items.length)];
    case "element": {
      const index = integer(second);
      return index === undefined || items === undefined ? undefined : (items.at(index % items.length) ?? FAILS);
    }
    case "slice": {
      const [from, to] = [integer(second), integer(third)];
      if (items === undefined || from === undefined || to === undefined) return undefined;
      return from < 0 || from > to || to > items.length ? FAILS : list(items.slice(from, to));
    }
    case "join": {
      const parts = args.length === 2 ? itemsOf(second) : undefined;
      return parts && concatenate(parts.flatMap((part, index) => (index === 0 ? [part] : [first, part])));
    }
    default:
      return eachText(name, args);
  }
}

function listOfTexts(texts: readonly string[]): Values {
  return list(texts.map((text) => [text]));
}

function mapTexts(values: Values, change: (texts: string[]) => Values): Values | undefined {
  const texts = textsOf(values);
  return texts && change(texts);
}

function sorted(values: Values, item: (key: string) => Values): Values | undefined {
  const keys = definite(values)?.entries.map(([key]) => key);
  return keys && keys.length <= 1000 ? list(keys.toSorted().map(item)) : undefined;
}

function flatten(values: Values, depth: number): Values | undefined {
  const items = itemsOf(values);
  if (items === undefined || items.length > 1000 || depth > 8) return undefined;
  const nested = (item: Values): boolean => item.some((value) => isCollection(value) && value.shape !== "map");
  if (!items.every(isSettled)) return undefined;
  if (!items.some(nested)) return list(items);
  return flatten(list(items.flatMap((item) => (nested(item) ? (itemsOf(item) ?? []) : [item]))), depth + 1);
}

/** Applies a string function to each text that its subject may be. */
function eachText(name: string, args: readonly Values[]): Values | undefined {
  const at = ["split", "regex", "regexall"].includes(name) ? 1 : 0;
  const others = args.filter((_, index) => index !== at).map(exactly);
  if (!others.every((text) => text !== undefined)) return undefined;
  const results = (args[at] ?? ANYTHING).map((text) => (isExact(text) ? ofText(name, text, others) : undefined));
  return results.every((result) => result !== undefined) ? union(results) : undefined;
}

function ofText(name: string, text: string, [a = "", b = ""]: readonly string[]): Values | undefined {
  switch (name) {
    case "split":
      return listOfTexts(text.split(a));
    case "chomp":
      return [text.slice(0, text.split("").findLastIndex((letter) => letter !== "\n" && letter !== "\r") + 1)];
    case "trim": {
      const letters = text.split("");
      const kept = (letter: string): boolean => !a.includes(letter);
      return [text.slice(letters.findIndex(kept), letters.findLastIndex(kept) + 1)];
    }
    case "substr":
      if (text.includes(ROOT) || !/^-?\d+ -?\d+$/.test(`${a} ${b}`)) return undefined;
      return [text.slice(Number(a)).slice(0, Number(b) < 0 ? undefined : Number(b))];
    case "startswith":
      return text.startsWith(ROOT) && a.startsWith("/") ? undefined : boolean(text.startsWith(a));
    case "endswith":
      return boolean(text.endsWith(a));
    case "strcontains":
      return boolean(text.includes(a));
    case "dirname": {
      const parent = posix.normalize(text.slice(0, text.lastIndexOf("/") + 1)).replace(/(?<=.)\/$/, "");
      return text.startsWith(ROOT) && !parent.startsWith(ROOT) ? ANYTHING : [parent];
    }
    case "regex":
    case "regexall":
      return applyPattern(name, a, text, "");
    case "replace":
      return /^\/.+\/$/s.test(a) ? applyPattern(name, a.slice(1, -1), text, b) : undefined;
    default:
      return undefined;
  }
}
