/**
 * An expression evaluates to every value that it might have. No value at all means that the binary would never
 * get a result there. What is known of a string is its text, with these marks in it.
 */
export type Values = readonly Value[];
export type Value = string | null | Collection;

/** A list is keyed by index and a set by its own values. A key that is not exact may stand for many. */
export interface Collection {
  entries: readonly (readonly [key: string, values: Values])[];
  /** Set only when the collection is sure to have these keys and no others. */
  shape?: "list" | "map" | "set";
}

/** Any text. Alone, any value. */
export const UNKNOWN = "\uE000";
/** Any relative path that does not lead upwards: a name that `fileset` found. */
export const LISTED = "\uE001";
/** The absolute path of the repository's root. */
export const ROOT = "\uE002";
/** No text. It says that a path from the stack's directory follows, as in `path.module`. */
export const HERE = "\uE003";

export const ANYTHING: Values = [UNKNOWN];

export const MAX_OPTIONS = 256;
export const MAX_LENGTH = 20_000;

export function isCollection(value: Value): value is Collection {
  return typeof value === "object" && value !== null;
}

/** Where the known beginning of a string ends, or -1 when all of it is known. */
export function firstGap(text: string): number {
  const unknown = text.indexOf(UNKNOWN);
  const listed = text.indexOf(LISTED);
  return unknown === -1 || listed === -1 ? Math.max(unknown, listed) : Math.min(unknown, listed);
}

export function isExact(value: Value): value is string {
  return typeof value === "string" && firstGap(value) === -1;
}

export function plain(text: string): string {
  return text.includes(HERE) ? text.replaceAll(HERE, "") : text;
}

/** The one string that the values amount to, if they do. */
export function exactly(values: Values | undefined): string | undefined {
  const only = values?.[0] ?? null;
  return values?.length === 1 && isExact(only) ? plain(only) : undefined;
}

export function strings(values: Values): string[] {
  return values.filter((value) => value !== null).map((value) => (isCollection(value) ? UNKNOWN : value));
}

export function union(all: readonly Values[]): Values {
  const found = new Set<Value>();
  for (const values of all) for (const value of values) found.add(value);
  return [...found];
}

export function listOf(items: readonly Values[]): Collection {
  return { entries: items.map((item, index) => [String(index), item]) };
}

export function entriesOf(values: Values): Collection["entries"] {
  const first = values[0] ?? null;
  if (values.length === 1 && isCollection(first)) return first.entries;
  return values.flatMap((value) => (isCollection(value) ? value.entries : value === null ? [] : [[UNKNOWN, ANYTHING]]));
}

export function keysOf(values: Values): Values {
  return [...new Set(entriesOf(values).map(([key]) => key))];
}

export function elementsOf(values: Values): Values {
  return union(entriesOf(values).map(([, element]) => element));
}

export function select(values: Values, keys: Values): Values {
  if (values.length === 0) return values;
  const only = values[0] ?? null;
  const name = keys[0] ?? null;
  if (values.length === 1 && keys.length === 1 && isCollection(only) && only.shape !== undefined && isExact(name)) {
    return only.entries.find((entry) => entry[0] === name)?.[1] ?? [];
  }
  const wanted = new Set(strings(keys));
  const any = [...wanted].some((key) => !isExact(key));
  return union(
    entriesOf(values).flatMap(([key, element]) => (any || wanted.has(key) || !isExact(key) ? [element] : [])),
  );
}

/** Every way to join one string from each part. */
export function concatenate(parts: readonly Values[]): Values {
  return parts.reduce<string[]>(
    (heads, part) => {
      const tails = strings(part);
      const options = heads.length * tails.length > MAX_OPTIONS ? [blur(tails)] : tails;
      return heads.flatMap((head) => options.map((tail) => (head.length > MAX_LENGTH ? head + UNKNOWN : head + tail)));
    },
    [""],
  );
}

/** One string that stands for all of them. A `..` that would be lost is kept, as a sign that it may lead anywhere. */
export function blur(texts: readonly string[]): string {
  const sorted = texts.toSorted();
  const [first = "", last = ""] = [sorted[0], sorted.at(-1)];
  let shared = 0;
  while (shared < first.length && first[shared] === last[shared]) shared += 1;
  const climbs = texts.some((text) => text.includes("..", shared - 1));
  return `${first.slice(0, shared)}${UNKNOWN}${climbs ? `/../${UNKNOWN}` : ""}`;
}
