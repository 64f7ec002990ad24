import { equal, kindOf, orConverted, unify } from "../conversions.ts";
import { toCollection } from "../types.ts";
import { boolean, definite, type Entry, FAILS, inOrder, isCollection, isKnown, list, map, object } from "../values.ts";
import {
  combinations,
  itemsOf,
  plain,
  ROOT,
  select,
  set,
  truth,
  tuple,
  union,
  type Value,
  type Values,
} from "../values.ts";
import { type Arguments, type Builtins, fail, textOf, undecided } from "./arguments.ts";
import { merge } from "./merge.ts";
import { lettersOf } from "./text.ts";

const MAX_FLATTEN_DEPTH = 32;

export const COLLECTIONS: Builtins = {
  length: [1, 1, (args) => [BigInt(lengthOf(args))]],
  keys: [1, 1, (args) => list(args.entries(0).map(([key]) => [key]))],
  values: [1, 1, (args) => list(args.entries(0).map(([, item]) => item))],
  lookup: [2, 3, lookup],
  merge: [0, Infinity, mergeAll],
  zipmap: [2, 2, zipmap],
  element: [2, 2, element],
  index: [2, 2, indexOf],
  contains: [2, 2, contains],
  one: [1, 1, one],
  slice: [3, 3, slice],
  reverse: [1, 1, (args) => list(args.items(0).toReversed())],
  concat: [1, Infinity, concat],
  flatten: [1, 1, (args) => list(flatten(args.items(0), args, 0))],
  sort: [1, 1, (args) => ofTexts(inOrder(args.items(0).map(textOf), (text) => text))],
  compact: [1, 1, compact],
  distinct: [1, 1, distinct],
  coalesce: [1, Infinity, coalesce],
  coalescelist: [1, Infinity, coalescelist],
  tolist: [1, 1, (args) => to("list", args)],
  toset: [1, 1, (args) => to("set", args)],
  tomap: [1, 1, (args) => to("map", args)],
  setunion: [1, Infinity, (args) => set(args.each((position) => membersOf(args, position)).flat())],
  setintersection: [1, Infinity, (args) => keepMembers(args, true)],
  setsubtract: [2, 2, (args) => keepMembers(args, false)],
  setproduct: [2, Infinity, setproduct],
  alltrue: [1, 1, (args) => [!args.items(0).map(truthOf).includes(false)]],
  anytrue: [1, 1, (args) => [args.items(0).map(truthOf).includes(true)]],
  sensitive: [1, 1, ({ values }) => values],
  nonsensitive: [1, 1, undecided],
};

function ofTexts(texts: readonly string[]): Values {
  return list(texts.map((text) => [text]));
}

function truthOf(item: Values): boolean {
  return truth(item) ?? undecided();
}

function lengthOf(args: Arguments): number {
  if (typeof args.value(0) !== "string") return args.collection(0).entries.length;
  return args.text(0).includes(ROOT) ? undecided() : lettersOf(args.text(0)).length;
}

/** A map's default is converted to the type of its elements. An object's is not. */
function lookup(args: Arguments): Values {
  const collection = args.collection(0);
  const [, , fallback] = args.values;
  if (collection.shape !== "map") fail();
  const found = select([collection], [args.text(1)]);
  if (fallback === undefined) return found;
  const sample = collection.entries[0]?.[1] ?? FAILS;
  const alike = sample.length === 1 && !isCollection(fallback) && kindOf(sample[0] ?? null) === kindOf(fallback);
  if (collection.structural || fallback === null || alike) return found.length > 0 ? found : [fallback];
  args.context.mayFail();
  if (found.length > 0) return found;
  const unchanged = typeof fallback === "string" && !/^([+-.\d]|true$|false$)/.test(fallback);
  return unchanged || typeof fallback !== "string" ? orConverted([fallback], args.context) : undecided();
}

function mergeAll(args: Arguments): Values {
  for (const [position, value] of args.values.entries()) {
    if (value !== null && args.collection(position).shape !== "map") fail();
  }
  // Of nulls alone the result depends on their types.
  if (args.values.length > 0 && args.values.every((value) => value === null)) undecided();
  return merge(args.values.map((value) => [value]));
}

function zipmap(args: Arguments): Values {
  const [keys, items] = [args.items(0).map(textOf), args.items(1, false)];
  const entries = keys.map((key, position): Entry => [key, items[position] ?? fail()]);
  return keys.length !== items.length ? fail() : args.collection(1).structural ? object(entries) : map(entries);
}

function element(args: Arguments): Values {
  const [items, position] = [args.items(0, false), args.integer(1)];
  // Older tools refuse a negative index.
  if (position < 0) args.context.mayFail();
  return items.length === 0 ? fail() : (items.at(position % items.length) ?? fail());
}

function matches(args: Arguments, sets: boolean): (boolean | undefined)[] {
  const wanted = args.values[1] ?? undecided();
  return args.items(0, sets).map((item) => equal(item, [wanted], args.context.budget));
}

function indexOf(args: Arguments): Values {
  const answers = matches(args, false);
  const first = answers.findIndex((answer) => answer !== false);
  return first === -1 ? fail() : answers[first] === true ? [BigInt(first)] : undecided();
}

function contains(args: Arguments): Values {
  const answers = matches(args, true);
  return boolean(answers.includes(true) || (answers.includes(undefined) ? undefined : false));
}

function one(args: Arguments): Values {
  const [only = [null], ...others] = args.items(0);
  return others.length > 0 ? fail() : only;
}

function slice(args: Arguments): Values {
  const [items, from, to] = [args.items(0, false), args.integer(1), args.integer(2)];
  return from < 0 || from > to || to > items.length ? fail() : list(items.slice(from, to));
}

/** Lists are converted to one type, unless a tuple is among them. */
function concat(args: Arguments): Values {
  const items = args.each((position) => args.items(position, false)).flat();
  if (args.values.some((value) => isCollection(value) && value.structural)) return tuple(items);
  const kinds = new Set(union(items).map(kindOf));
  const unchanged = args.values.length === 1 || (kinds.size === 1 && kinds.has("string"));
  return list(unchanged ? items : items.map((item) => orConverted(item, args.context)));
}

function flatten(items: readonly Values[], args: Arguments, depth: number): Values[] {
  if (depth > MAX_FLATTEN_DEPTH) undecided();
  args.context.budget.allow(items.length);
  return items.flatMap((item) => {
    const nested = definite(item)?.shape === "map" ? undefined : itemsOf(item);
    if (nested !== undefined) return flatten(nested, args, depth + 1);
    const mayBeList = (value: Value): boolean => ["list", "set", "unknown", "null"].includes(kindOf(value));
    return item.some(mayBeList) ? undecided() : [item];
  });
}

function compact(args: Arguments): Values {
  const texts = args.items(0).map((item) => (item.length === 1 && item[0] === null ? "" : textOf(item)));
  return ofTexts(texts.filter((text) => text !== ""));
}

/** The items as strings, which they all become when one of them is one. */
function membersOf(args: Arguments, position: number): string[] {
  const items = args.items(position);
  if (items.some((item) => item.some((value) => value === null || isCollection(value)))) undecided();
  const texts = items.length === 0 || items.some((item) => item.every((value) => kindOf(value) === "string"));
  return texts ? items.map(textOf) : undecided();
}

function distinct(args: Arguments): Values {
  const seen = new Set<string>();
  return ofTexts(membersOf(args, 0).filter((text) => !seen.has(plain(text)) && seen.add(plain(text))));
}

function keepMembers(args: Arguments, shared: boolean): Values {
  const others = args.each((position) => new Set(membersOf(args, position).map(plain)), 1);
  // An empty tuple has no element type, which some tools cannot unify.
  if (args.each((position) => args.items(position).length).includes(0)) undecided();
  return set(membersOf(args, 0).filter((text) => others.every((other) => other.has(plain(text)) === shared)));
}

/** Of lists only: the order of a set of tuples is not known here. */
function setproduct(args: Arguments): Values {
  const factors = args.each((position) =>
    args.collection(position).shape === "list" ? membersOf(args, position) : undecided(),
  );
  const size = factors.reduce((product, { length }) => product * length, factors.length);
  if (size === 0 || size > 10_000 || factors.length > 16) undecided();
  args.context.budget.allow(size);
  return list(combinations(factors).map((row) => tuple(row.map((text) => [text]))));
}

function coalesce(args: Arguments): Values {
  const given = args.values.map((value) => [value]);
  if (!given.every(isKnown)) undecided();
  // The tools pass over a collection that they cannot convert to the type of the others.
  if (args.values.filter(isCollection).length > 1) undecided();
  const options = unify(given, args.context) ?? fail();
  return options.find(([value]) => value !== null && value !== "") ?? fail();
}

function coalescelist(args: Arguments): Values {
  const lengths = args.each((position) =>
    args.values[position] === null ? undecided() : args.items(position, false).length,
  );
  return [args.value(lengths.findIndex((length) => length > 0))];
}

function to(shape: "list" | "set" | "map", args: Arguments): Values {
  return args.values[0] === null ? undecided() : toCollection(shape, args.collection(0), null, args.context);
}
