import { hash } from "node:crypto";

/** Stored records hold these hashes, so a change to what goes into one is a new version. */
const VERSION = 1;

/** A hash of JSON in which the order of an object's keys does not matter. */
export function fingerprint(purpose: string, value: unknown): string {
  const sorted = (_key: string, item: unknown): unknown =>
    typeof item === "object" && item !== null && !Array.isArray(item) && Object.keys(item).length > 1
      ? Object.fromEntries(Object.entries(item).toSorted(([a], [b]) => (a < b ? -1 : 1)))
      : item;
  return hash("sha256", JSON.stringify([VERSION, purpose, value], sorted));
}
