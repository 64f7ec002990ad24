import { hash } from "node:crypto";

/** Stored records hold these hashes, so a change to what goes into one is a new version. */
const VERSION = 1;

/** A copy, since a replacer would take `JSON.stringify` off its fast path. */
function withSortedKeys(item: unknown): unknown {
  if (typeof item !== "object" || item === null) return item;
  if (Array.isArray(item)) return item.map(withSortedKeys);
  const keys = Object.keys(item).toSorted();
  return keys.length === 0
    ? item
    : Object.fromEntries(keys.map((key) => [key, withSortedKeys(Reflect.get(item, key))]));
}

/** A hash of JSON in which the order of an object's keys does not matter. */
export function fingerprint(purpose: string, value: unknown): string {
  return hash("sha256", JSON.stringify([VERSION, purpose, withSortedKeys(value)]));
}
