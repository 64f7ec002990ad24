import { posix } from "node:path";
import {
  ANYTHING,
  concatenate,
  elementsOf,
  entriesOf,
  exactly,
  firstGap,
  HERE,
  isCollection,
  isExact,
} from "./values.ts";
import { keysOf, plain, ROOT, select, strings, union, UNKNOWN, type Values } from "./values.ts";

/** The functions that paths are built with. Undefined for any other, and for arguments that these cannot follow. */
export function applyFunction(
  name: string,
  args: readonly Values[],
  stack: string,
  checkout: string,
): Values | undefined {
  const [first = ANYTHING, second = ANYTHING, third = []] = args;
  switch (name) {
    case "tostring":
    case "tomap":
    case "sensitive":
    case "nonsensitive":
    case "pathexpand":
      return first;
    case "try":
    case "coalesce":
    case "coalescelist":
      return union(args);
    case "lookup":
      return union([select(first, second), third]);
    case "one":
    case "element":
      return elementsOf(first);
    case "merge":
      return [{ entries: args.flatMap(entriesOf) }];
    case "keys":
      return unordered(keysOf(first));
    case "values":
    case "concat":
    case "tolist":
    case "sort":
    case "distinct":
    case "compact":
      return unordered(union(args.map(elementsOf)));
    case "flatten":
      return unordered(elementsOf(first).flatMap((item) => (isCollection(item) ? elementsOf([item]) : [item])));
    case "toset":
    case "setunion":
      return [{ entries: union(args.map(elementsOf)).map((item) => [strings([item])[0] ?? UNKNOWN, [item]]) }];
    case "format":
      return format(exactly(first), args.slice(1));
    case "join":
      return args.length === 2 ? join(first, second) : undefined;
    case "abspath":
      return strings(first).map((path) => absolute(plain(path), stack));
    default:
      if (name === "basename" && exactly(first)?.replace(/\/$/, "") === ROOT) return [checkout];
      return rewrite(name, first, args.slice(1).map(exactly));
  }
}

function unordered(elements: Values): Values {
  return [{ entries: [[UNKNOWN, elements]] }];
}

function absolute(path: string, stack: string): string {
  if (path.startsWith(ROOT) || path.startsWith("/") || path.startsWith(UNKNOWN)) return path;
  const inside = firstGap(path) === -1 ? posix.join(stack, path).replace(/\/$/, "") : `${stack}/${path}`;
  return inside === "." ? ROOT : `${ROOT}/${inside}`;
}

function format(pattern: string | undefined, args: readonly Values[]): Values | undefined {
  if (pattern === undefined || /%(?![sdv])/.test(pattern)) return undefined;
  const texts = pattern.split(/%[sdv]/);
  return concatenate(texts.flatMap((text, index) => (index === 0 ? [[text]] : [args[index - 1] ?? ANYTHING, [text]])));
}

function join(separator: Values, list: Values): Values | undefined {
  const entries = entriesOf(list);
  if (list.length !== 1 || entries.some(([key], index) => key !== String(index))) return undefined;
  return concatenate(entries.flatMap(([, item], index) => (index === 0 ? [item] : [separator, item])));
}

function rewrite(name: string, subject: Values, args: readonly (string | undefined)[]): Values | undefined {
  const results = strings(subject).map((text) => {
    const result = isExact(text) ? rewriteExact(name, plain(text), args) : undefined;
    return result !== undefined && text.startsWith(HERE) && name !== "basename" ? HERE + result : result;
  });
  return results.length > 0 && results.every((result) => result !== undefined) ? results : undefined;
}

function rewriteExact(name: string, text: string, [a, b]: readonly (string | undefined)[]): string | undefined {
  switch (name) {
    case "basename":
      return text === ROOT ? UNKNOWN : posix.basename(text);
    case "dirname":
      return text === ROOT || text.includes("/..") ? undefined : posix.dirname(text);
    case "lower":
      return text.toLowerCase();
    case "upper":
      return text.toUpperCase();
    case "trimspace":
      return text.trim();
    case "trimprefix":
      return a === undefined ? undefined : text.slice(text.startsWith(a) ? a.length : 0);
    case "trimsuffix":
      return a === undefined ? undefined : text.slice(0, text.length - (text.endsWith(a) ? a.length : 0));
    case "replace":
      if (a === undefined || b === undefined || /^\/.+\/$/.test(a) || text.length * b.length > 100_000)
        return undefined;
      return text.split(a).join(b);
    default:
      return undefined;
  }
}
