import { orConverted, toBool, toNumber, toText } from "../conversions.ts";
import { toCollection } from "../types.ts";
import { ANYTHING, concatenate, elementsOf, FAILS, firstGap, isCollection, isExact, isKnown } from "../values.ts";
import { itemsOf, keysOf, select, union, unordered, type Value, type Values } from "../values.ts";
import type { FunctionContext } from "./arguments.ts";
import { formatLoosely } from "./format.ts";
import { merge } from "./merge.ts";
import { absolutePath } from "./paths.ts";

/** What is still known of a result when too little is known of the arguments to work it out. */
export function approximate(name: string, args: readonly Values[], context: FunctionContext): Values {
  context.mayFail();
  context.budget.spend(
    args.flat().reduce<number>((sum, value) => sum + (isCollection(value) ? value.entries.length : 1), 0),
  );
  if (/^(yaml|json|csv)decode$/.test(name)) context.undecoded?.(args[0] ?? FAILS);
  const result = partialResult(name, args, context);
  if (result === undefined) for (const values of args) context.mention(values);
  return result ?? ANYTHING;
}

function partialResult(name: string, args: readonly Values[], context: FunctionContext): Values | undefined {
  const [first = ANYTHING, second = ANYTHING, third = FAILS] = args;
  switch (name) {
    case "sensitive":
    case "nonsensitive":
    case "pathexpand":
      return first;
    case "ephemeralasnull":
      return union([first, [null]]);
    case "tostring":
      return union(first.map(toText));
    case "coalesce": {
      const isGiven = (value: Value): boolean => value !== null && value !== "";
      const isSure = (value: Value): boolean => isKnown([value]) || (typeof value === "string" && firstGap(value) > 0);
      const last = args.findIndex((all) => all.every((one) => isGiven(one) && !isCollection(one) && isSure(one)));
      return orConverted(union(last === -1 ? args : args.slice(0, last + 1)).filter(isGiven), context);
    }
    case "coalescelist":
      return union(args);
    case "lookup": {
      // The default is converted to the type of a map's elements.
      const parsed = third.filter(isExact).flatMap((text) => [...toNumber(text), ...toBool(text)]);
      return union([select(first, second), orConverted(third, context), parsed]);
    }
    case "one":
      return union([elementsOf(first), [null]]);
    case "element":
      return elementsOf(first);
    case "merge":
      return merge(args);
    case "keys":
      return unordered(keysOf(first));
    case "values":
    case "reverse":
    case "slice":
      return unordered(elementsOf(first));
    case "concat":
    case "distinct":
      return unordered(orConverted(union(args.map(elementsOf)), context));
    case "sort":
    case "compact":
      return unordered(union(elementsOf(first).map(toText)));
    case "flatten":
      return unordered(leavesOf(first, context));
    case "tolist":
    case "tomap":
    case "toset": {
      const shape = name === "tolist" ? "list" : name === "tomap" ? "map" : "set";
      return union(first.map((value) => (isCollection(value) ? toCollection(shape, value, null, context) : [value])));
    }
    case "setunion":
    case "setintersection":
    case "setsubtract": {
      const items = union((name === "setsubtract" ? [first] : args).map(elementsOf));
      return unordered(items).flatMap((value) =>
        isCollection(value) ? toCollection("set", value, null, context) : [],
      );
    }
    case "format":
      return formatLoosely(first, args.slice(1));
    case "join": {
      const parts = args.length === 2 ? itemsOf(second) : undefined;
      context.budget.spend((parts ?? []).reduce((sum, part) => sum + part.length * 16, 0));
      return parts && concatenate(parts.flatMap((part, index) => (index === 0 ? [part] : [first, part])));
    }
    case "abspath":
      return first.flatMap(toText).flatMap((path) => (typeof path === "string" ? absolutePath(path, context) : []));
    default:
      return undefined;
  }
}

/** A collection that may be a map is kept whole too, as `flatten` would keep one. */
function leavesOf(lists: Values, context: FunctionContext): Values {
  const leaves: Value[] = [];
  const found = new Set(elementsOf(lists));
  for (const value of found) {
    const nested = isCollection(value) && value.shape !== "map";
    if (!nested || (value.shape === undefined && !value.sequence)) leaves.push(value);
    if (!nested) continue;
    context.budget.spend(value.entries.length);
    for (const item of elementsOf([value])) found.add(item);
  }
  return leaves;
}
