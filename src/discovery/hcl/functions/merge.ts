import { definite, type Entry, entriesOf, isCollection, isKnown, itemsOf, list, map, object } from "../values.ts";
import { union, type Values } from "../values.ts";

const MAX_VARIANTS = 8;

/** Later maps win. With `depth`, as in Terragrunt's deep merge, maps under one key are merged too, and lists are joined. */
export function merge(maps: readonly Values[], depth = 0): Values {
  const known = maps.filter((values) => values.length !== 1 || values[0] !== null).map(definite);
  if (depth === 0 && known.every((one) => one !== undefined))
    return (known.some(({ structural }) => structural) ? object : map)(known.flatMap(({ entries }) => entries));
  // Pair by pair, a long row of maps would be copied over and over.
  if (maps.length > 32) return [{ entries: maps.flatMap(entriesOf) }];
  return maps.reduce((earlier, later) => {
    if (earlier.length * later.length > MAX_VARIANTS) return [{ entries: [earlier, later].flatMap(entriesOf) }];
    return earlier.flatMap((a) => later.flatMap((b) => mergeTwo([a], [b], depth)));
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
  const olds = new Map(depth > 0 ? a.entries : []);
  const news = b.entries.map(([key, value]): Entry => [key, combine(olds.get(key), value, depth)]);
  return map([...a.entries, ...news]);
}

function combine(old: Values | undefined, value: Values, depth: number): Values {
  if (old === undefined || !value.some((option) => isCollection(option) || !isKnown([option]))) return value;
  const [was, now] = [definite(old)?.shape, definite(value)?.shape];
  if (was === "map" && now === "map" && depth > 1) return merge([old, value], depth - 1);
  return was === "list" && now === "list"
    ? list([old, value].flatMap((part) => itemsOf(part) ?? []))
    : union([old, value]);
}
