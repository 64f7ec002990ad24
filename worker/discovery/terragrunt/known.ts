import {
  ANYTHING,
  type Collection,
  entriesOf,
  exactly,
  isCollection,
  isExact,
  listOf,
  select,
  union,
  type Value,
  type Values,
} from "../values.ts";

const TRUE: Values = ["true"];
const FALSE: Values = ["false"];
/** What an expression has when Terragrunt would fail on it. */
export const FAILS: Values = [];

export function list(items: readonly Values[]): Values {
  return [{ ...listOf(items), shape: "list" }];
}

/** The last entry for a key wins. */
export function map(entries: Iterable<readonly [string, Values]>): Values {
  return [{ entries: [...new Map(entries)], shape: "map" }];
}

export function set(items: readonly string[]): Values {
  return [{ entries: [...new Set(items)].toSorted().map((item) => [item, [item]]), shape: "set" }];
}

export function boolean(value: boolean | undefined): Values {
  return value === undefined ? ANYTHING : value ? TRUE : FALSE;
}

export function truth(values: Values): boolean | undefined {
  const text = exactly(values);
  return text === "true" ? true : text === "false" ? false : undefined;
}

/** The one collection that the values amount to, if its keys are known. */
export function definite(values: Values | undefined): Collection | undefined {
  const only = values?.[0] ?? null;
  return values?.length === 1 && isCollection(only) && only.shape !== undefined ? only : undefined;
}

export function itemsOf(values: Values | undefined): Values[] | undefined {
  return definite(values)?.entries.map(([, item]) => item);
}

export function textsOf(values: Values | undefined): string[] | undefined {
  const texts = itemsOf(values)?.map(exactly);
  return texts?.every((text) => text !== undefined) ? texts : undefined;
}

/** Every string anywhere in the values. */
export function stringsIn(values: Values): string[] {
  const found = new Set<Value>(values);
  for (const value of found) {
    if (isCollection(value)) for (const [, items] of value.entries) for (const item of items) found.add(item);
  }
  return [...found].filter((value) => typeof value === "string");
}

/** The values at a path of keys. A null has no members. */
export function at(values: Values, ...keys: readonly string[]): Values {
  return keys.reduce((found, key) => select(found, [key]), values);
}

export function isSettled(values: Values): boolean {
  const only = values[0] ?? null;
  return values.length === 1 && (only === null || isExact(only) || definite(values) !== undefined);
}

export function fromData(data: unknown): Values {
  if (typeof data === "string" || typeof data === "number" || typeof data === "boolean") return [String(data)];
  if (Array.isArray(data)) return list(data.map(fromData));
  if (typeof data !== "object" || data === null) return [null];
  return map(Object.entries(data).map(([key, item]) => [key, fromData(item)]));
}

/** Later maps win. With `depth`, maps under the same key are merged too, and lists are joined. */
export function merge(maps: readonly Values[], depth = 0): Values {
  return maps.reduce((earlier, later) => {
    if (earlier.length === 1 && later.length === 1) return mergeTwo(earlier, later, depth);
    const options = earlier.flatMap((a) => later.flatMap((b) => mergeTwo([a], [b], depth)));
    return options.length <= 8 ? options : [{ entries: [earlier, later].flatMap(entriesOf) }];
  }, map([]));
}

function mergeTwo(earlier: Values, later: Values, depth: number): Values {
  if (later[0] === null) return earlier;
  const [a, b] = [definite(earlier), definite(later)];
  if (a === undefined || b === undefined) {
    const replaced = new Set(depth > 0 ? [] : b?.entries.map(([key]) => key));
    return [{ entries: [...entriesOf(earlier).filter(([key]) => !replaced.has(key)), ...entriesOf(later)] }];
  }
  if (a.entries.length === 0 && b.shape === "map") return later;
  const merged = new Map(a.entries);
  for (const [key, value] of b.entries) {
    const old = depth > 0 ? merged.get(key) : undefined;
    const [was, now] = [definite(old)?.shape, definite(value)?.shape];
    if (old === undefined || !value.some((option) => isCollection(option) || !isSettled([option])))
      merged.set(key, value);
    else if (was === "map" && now === "map" && depth > 1) merged.set(key, merge([old, value], depth - 1));
    else if (was === "list" && now === "list")
      merged.set(key, list([old, value].flatMap((part) => itemsOf(part) ?? [])));
    else merged.set(key, union([old, value]));
  }
  return map(merged);
}
