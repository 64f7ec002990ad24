import type { Budget } from "./budget.ts";
import { ANYTHING, type Collection, type Entry, FAILS, isAnything, isCollection, isExact, isNumber } from "./values.ts";
import { numberOf, plain, ROOT, truth, union, UNKNOWN, type Value, type Values } from "./values.ts";

/** What HCL's rules need of the evaluation that applies them. */
export interface ConversionContext {
  budget: Budget;
  /** Says that the tool may fail here, although there is a value if it does not. `try` then counts both. */
  mayFail(): void;
}

type Kind = "string" | "number" | "bool" | "null" | "list" | "set" | "map" | "unknown";

export function kindOf(value: Value): Kind {
  if (value === null) return "null";
  if (isCollection(value)) return value.shape ?? "unknown";
  if (typeof value === "string") return isAnything(value) ? "unknown" : "string";
  return typeof value === "boolean" ? "bool" : "number";
}

/** In these three a null stays null. */
export function toText(value: Value): Values {
  if (isCollection(value)) return FAILS;
  if (value === null || typeof value === "string") return [value];
  return typeof value === "object" ? ANYTHING : [String(value)];
}

export function toNumber(value: Value): Values {
  if (typeof value === "boolean" || isCollection(value)) return FAILS;
  if (typeof value !== "string") return [value];
  if (!isExact(value)) return ANYTHING;
  const text = plain(value);
  // Go also reads spellings such as `.5`, `1p3` and `Inf`.
  return /^[+-]?([\d.][\d._ep+-]*|inf)$/i.test(text) ? [numberOf(text) ?? UNKNOWN] : FAILS;
}

export function toBool(value: Value): Values {
  if (value === null || typeof value === "boolean") return [value];
  if (typeof value !== "string") return FAILS;
  const answer = truth([value]);
  return answer !== undefined ? [answer] : isExact(value) ? FAILS : ANYTHING;
}

function orText(values: Values): Values {
  const texts = values.filter((value) => typeof value === "boolean" || isNumber(value)).map(String);
  return texts.length === 0 ? values : union([values, texts]);
}

/** The values, or what they become beside one of another type. */
export function orConverted(values: Values, context: ConversionContext): Values {
  return unify([values, ANYTHING], context)?.[0] ?? values;
}

/**
 * Converts items to one type, as the branches of a condition and the elements of a list are. Undefined when they
 * have none in common. A null may have a type that cannot be seen here, and so may an empty list.
 */
export function unify(items: readonly Values[], context: ConversionContext): readonly Values[] | undefined {
  const options = items.flat();
  const kinds = new Set(options.map(kindOf));
  if (options.some(isCollection)) {
    const mixed = items.every((item) => item.length === 1) && (["string", "number", "bool"] satisfies Kind[]);
    return mixed !== false && mixed.some((kind) => kinds.has(kind)) ? undefined : unifyCollections(items, context);
  }
  const hidden = kinds.has("null") || kinds.has("unknown");
  if (kinds.size <= 1) return items;
  if (items.some((item) => item.length > 0 && item.every((value) => kindOf(value) === "string")))
    return items.map((item) => union(item.map(toText)));
  if (!hidden && !kinds.has("string") && items.every((item) => item.length <= 1)) return undefined;
  if (kinds.has("number") && kinds.has("bool")) context.mayFail();
  return items.map(orText);
}

function unifyCollections(items: readonly Values[], context: ConversionContext): readonly Values[] {
  const [first = FAILS] = items;
  if (items.length === 1 || items.every((item) => haveOneType(first, item, context.budget))) return items;
  const levels: Set<Kind>[] = [];
  for (let level = [...new Set(items.flat())]; level.length > 0;) {
    const kinds = new Set(level.map(kindOf));
    const collections = level.filter(isCollection);
    context.budget.spend(collections.reduce((sum, { entries }) => sum + entries.length, 1));
    level = [...union(collections.flatMap(({ entries }) => entries.map(([, item]) => item)))];
    // An empty list may be a list of strings.
    if (collections.some(({ entries, structural }) => entries.length === 0 && !structural)) level.push(UNKNOWN);
    levels.push(kinds);
  }
  const certain = (kinds: Set<Kind>): boolean =>
    kinds.size === 1 || (kinds.size === 2 && kinds.has("string") && (kinds.has("number") || kinds.has("bool")));
  if (!levels.every(certain)) context.mayFail();
  const open = levels.findIndex((kinds) => kinds.has("unknown") || kinds.has("null"));

  const convert = (values: Values, depth: number): Values => {
    const kinds = levels[depth] ?? new Set<Kind>();
    const copies = values.map((value): Value => {
      if (!isCollection(value)) return value;
      context.budget.spend(value.entries.length);
      const entries = value.entries.map(([key, item]): Entry => [key, convert(item, depth + 1)]);
      if (value.shape === undefined) return { ...value, entries };
      // Beside a list a set may become one, and the other way round.
      const other = value.shape === "set" ? "list" : "set";
      const changes = value.shape !== "map" && entries.length > 0 && (kinds.has(other) || kinds.has("unknown"));
      return changes ? asSetOrList(entries) : { entries, shape: value.shape };
    });
    return kinds.size > 1 || (open !== -1 && open <= depth) ? orText(copies) : copies;
  };
  return items.map((item) => convert(item, 0));
}

function asSetOrList(entries: readonly Entry[]): Collection {
  return { entries: entries.map(([, item]) => [UNKNOWN, item]), sequence: true };
}

function haveOneType(left: Values, right: Values, budget: Budget): boolean {
  const [[a = null], [b = null]] = [left, right];
  if (left.length !== 1 || right.length !== 1 || kindOf(a) !== kindOf(b)) return false;
  if (!isCollection(a) || !isCollection(b)) return a !== null && !isAnything(a);
  if (!a.structural || !b.structural || a.entries.length !== b.entries.length) return false;
  budget.spend(a.entries.length);
  const others = new Map(b.entries);
  return a.entries.every(([key, item]) => haveOneType(item, others.get(key) ?? FAILS, budget));
}

/** HCL's `==`, which converts nothing. Undefined when it cannot be told. */
export function equal(left: Values, right: Values, budget: Budget): boolean | undefined {
  budget.spend((left.length * right.length) / 16);
  const answers = new Set(left.flatMap((a) => right.map((b) => equalValues(a, b, budget))));
  return answers.size === 1 ? [...answers][0] : undefined;
}

function equalValues(a: Value, b: Value, budget: Budget): boolean | undefined {
  if (isAnything(a) || isAnything(b)) return undefined;
  if (a === null || b === null) return a === b;
  if (isCollection(a) || isCollection(b)) return isCollection(a) && isCollection(b) && equalCollections(a, b, budget);
  // Many numbers may have been blurred into one text, so a gap says nothing of the type.
  if ([a, b].some((value) => typeof value === "object" || (typeof value === "string" && !isExact(value))))
    return undefined;
  if (typeof a !== "string" || typeof b !== "string") return a === b;
  budget.spend(Math.min(a.length, b.length) / 1024);
  if (plain(a) === plain(b)) return true;
  return a.includes(ROOT) !== b.includes(ROOT) && (a.includes(ROOT) ? b : a).includes("/") ? undefined : false;
}

/** A tuple differs from a list of the same items, and two nulls inside them differ when their types do. */
function equalCollections(a: Collection, b: Collection, budget: Budget): boolean | undefined {
  if (a.shape === undefined || b.shape === undefined) return undefined;
  if (a.shape !== b.shape || a.entries.length !== b.entries.length) return false;
  budget.spend(a.entries.length);
  const others = new Map(b.entries.map(([key, item]) => [plain(key), item]));
  let sure = a.structural === true && b.structural === true;
  for (const [key, item] of a.entries) {
    const other = others.get(plain(key));
    const same = other !== undefined && equal(item, other, budget);
    if (same === false) return false;
    sure &&= same === true && !item.includes(null);
  }
  return sure || undefined;
}
