/**
 * An expression evaluates to every value that it might have. No value at all means that the binary would never
 * get a result there. What is known of a string is its text, with the marks below in it.
 */
export type Values = readonly Value[];
/** A whole number is a bigint. Any other is a `number` that prints with the very digits that HCL has. */
export type Value = string | boolean | bigint | number | null | Collection | SegmentCount;

/** A list is keyed by index and a set by its own values. A key that is not exact may stand for many. */
export interface Collection {
  entries: readonly Entry[];
  /** Set only when the collection is sure to have these keys and no others. */
  shape?: "list" | "map" | "set";
  /** It is sure to be a tuple or an object, so it has no element type that anything would be converted to. */
  structural?: true;
  /** Without a `shape`: it is sure to be no map. */
  sequence?: true;
  /** Without a `shape`: it is an absolute path into the checkout, split at its slashes. */
  segments?: Segments;
}
export type Entry = readonly [key: string, values: Values];

/** How deep the checkout lies differs between machines, so only the segments from its own name on are known. */
export interface Segments {
  known: readonly string[];
  /** `compact` has lost the empty segment that an absolute path starts with. */
  form: "split" | "compact" | "reversed";
}

/** The number of segments before the checkout's name, plus this many. */
export interface SegmentCount {
  plus: bigint;
}

/** Any text. At the start of a string, any value. */
export const UNKNOWN = "\uE000";
/** Any relative path that does not lead upwards: a name that `fileset` found. */
export const LISTED = "\uE001";
/** The absolute path of the repository's root. */
export const ROOT = "\uE002";
/** No text. It says that a path from the stack's directory follows, as in `path.module`. */
export const HERE = "\uE003";

export const ANYTHING: Values = [UNKNOWN];
/** What an expression has when the tool would fail on it. */
export const FAILS: Values = [];

export const MAX_OPTIONS = 256;
export const MAX_LENGTH = 300_000;

export function isCollection(value: Value | undefined): value is Collection {
  return typeof value === "object" && value !== null && "entries" in value;
}

export function isNumber(value: Value | undefined): value is bigint | number {
  return typeof value === "bigint" || typeof value === "number";
}

/** Where the known beginning of a string ends, or -1 when all of it is known. */
export function firstGap(text: string): number {
  const unknown = text.indexOf(UNKNOWN);
  const listed = text.indexOf(LISTED);
  return unknown === -1 || listed === -1 ? Math.max(unknown, listed) : Math.min(unknown, listed);
}

/** Whether it is a string that is wholly known. */
export function isExact(value: Value): value is string {
  return typeof value === "string" && firstGap(value) === -1;
}

/** Whether not even its type is known. */
export function isAnything(value: Value): boolean {
  return typeof value === "string" && value.startsWith(UNKNOWN);
}

export function plain(text: string): string {
  return text.includes(HERE) ? text.replaceAll(HERE, "") : text;
}

/** The values as HCL converts them to strings. A null has none. */
export function strings(values: Values): string[] {
  if (values.length === 0) return [];
  const texts = values.filter((value) => value !== null).map(textOf);
  return texts.length < 2 ? texts : [...new Set(texts)];
}

function textOf(value: NonNullable<Value>): string {
  return typeof value === "object" ? UNKNOWN : String(value);
}

/** The one string that the values amount to, if they do, with its HERE marks. */
export function markedText(values: Values | undefined): string | undefined {
  const first = values?.[0] ?? null;
  if (values === undefined || first === null) return undefined;
  const text = textOf(first);
  if (values.length === 1) return firstGap(text) === -1 ? text : undefined;
  return firstGap(text) === -1 && values.every((value) => value !== null && textOf(value) === text) ? text : undefined;
}

/** The one string that the values amount to, if they do. */
export function exactly(values: Values | undefined): string | undefined {
  const text = markedText(values);
  return text === undefined ? undefined : plain(text);
}

/** The one boolean that the values convert to, if they do. */
export function truth(values: Values): boolean | undefined {
  const text = values.some(isNumber) ? undefined : exactly(values);
  return text === "true" || text === "1" ? true : text === "false" || text === "0" ? false : undefined;
}

/** Undefined for text that is no number, and for a number with more digits than are kept. */
export function numberOf(text: string): bigint | number | undefined {
  const [, sign, whole, fraction = "", exponent = "0"] =
    /^([+-]?)(\d{1,60})(?:\.(\d{1,60}))?(?:[eE]([+-]?\d\d?))?$/.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const digits = BigInt(`${sign}${whole}${fraction}`);
  const places = fraction.length - Number(exponent);
  const scale = 10n ** BigInt(Math.abs(places));
  // HCL has a negative zero, and prints it as one.
  if (digits === 0n) return sign === "-" ? undefined : 0n;
  if (places <= 0) return isHeldExactly(digits * scale) ? digits * scale : undefined;
  if (digits % scale === 0n) return digits / scale;
  const value = Number(text);
  return String(digits).replace(/^-|0+$/g, "").length <= 15 && !String(value).includes("e") ? value : undefined;
}

/** HCL rounds past 512 bits. This stops well short of that. */
export function isHeldExactly(whole: bigint): boolean {
  return BigInt.asIntN(256, whole) === whole;
}

export function union(all: readonly Values[]): Values {
  if (all.length === 0) return FAILS;
  const found = new Set<Value>();
  for (const values of all) for (const value of values) found.add(value);
  return [...found];
}

/** Every way to take one item from each list. */
export function combinations<T>(lists: readonly (readonly T[])[]): T[][] {
  return lists.reduce<T[][]>((heads, items) => heads.flatMap((head) => items.map((item) => [...head, item])), [[]]);
}

export function boolean(value: boolean | undefined): Values {
  return value === undefined ? ANYTHING : [value];
}

export function list(items: readonly Values[]): Values {
  return [{ entries: items.map((item, index) => [String(index), item]), shape: "list" }];
}

export function tuple(items: readonly Values[]): Values {
  return [{ entries: items.map((item, index) => [String(index), item]), shape: "list", structural: true }];
}

/** The last entry for a key wins. */
export function map(entries: Iterable<Entry>): Values {
  return [{ entries: [...new Map(entries)], shape: "map" }];
}

/** The last entry for a key wins. */
export function object(entries: Iterable<Entry>): Values {
  return [{ entries: [...new Map(entries)], shape: "map", structural: true }];
}

export function set(items: readonly string[]): Values {
  return [{ entries: inOrder([...new Set(items)], (item) => item).map((item) => [item, [item]]), shape: "set" }];
}

/** A list of which only the possible items are known. */
export function unordered(items: Values): Values {
  return [{ entries: items.length === 0 ? [] : [[UNKNOWN, items]], sequence: true }];
}

/** As Go sorts text: by its bytes. */
export function inOrder<T>(items: readonly T[], text: (item: T) => string): T[] {
  return items
    .map((item) => ({ item, bytes: Buffer.from(plain(text(item)).replaceAll(ROOT, "/")).toString("latin1") }))
    .sort((a, b) => (a.bytes < b.bytes ? -1 : a.bytes > b.bytes ? 1 : 0))
    .map(({ item }) => item);
}

/** The one collection that the values amount to, if its keys are known. */
export function definite(values: Values | undefined): Collection | undefined {
  const only = values?.[0];
  return values?.length === 1 && isCollection(only) && only.shape !== undefined ? only : undefined;
}

/** Whether there is one value, and it is known. What a collection holds need not be. */
export function isKnown(values: Values): boolean {
  const only = values[0] ?? null;
  if (values.length !== 1) return false;
  if (typeof only === "string") return firstGap(only) === -1;
  return typeof only !== "object" || only === null || (isCollection(only) && only.shape !== undefined);
}

export function itemsOf(values: Values | undefined): Values[] | undefined {
  return definite(values)?.entries.map(([, item]) => item);
}

export function entriesOf(values: Values): readonly Entry[] {
  const first = values[0];
  if (values.length === 1 && isCollection(first)) return first.entries;
  return values.flatMap((value) => (isCollection(value) ? value.entries : value === null ? [] : [[UNKNOWN, ANYTHING]]));
}

export function keysOf(values: Values): Values {
  const keys = (value: Value): Values =>
    entriesOf([value]).map(([key]) => (isCollection(value) && value.shape === "list" ? BigInt(key) : key));
  return union(values.map(keys));
}

export function elementsOf(values: Values): Values {
  if (values.length === 0) return FAILS;
  return union(entriesOf(values).map(([, element]) => element));
}

/** What may be at the keys. Unlike HCL's own index, it finds anything in what is no collection. */
export function select(values: Values, keys: Values): Values {
  if (values.length === 0) return values;
  const known = definite(values);
  const name = exactly(keys);
  if (known !== undefined && name !== undefined) {
    for (const entry of known.entries) if (entry[0] === name) return entry[1];
    return known.entries.find((entry) => entry[0].length > name.length && plain(entry[0]) === name)?.[1] ?? FAILS;
  }
  const wanted = new Set(strings(keys).map(plain));
  const any = [...wanted].some((key) => !isExact(key));
  return union(
    entriesOf(values).flatMap(([key, element]) => (any || wanted.has(plain(key)) || !isExact(key) ? [element] : [])),
  );
}

/** The values at a path of keys. A null has no members. */
export function at(values: Values, ...keys: readonly string[]): Values {
  let found = values;
  for (const key of keys) if (found.length > 0) found = select(found, [key]);
  return found;
}

/** Every string anywhere in the values. */
export function stringsIn(values: Values): string[] {
  const found = new Set<Value>(values);
  for (const value of found) {
    if (isCollection(value)) for (const [, items] of value.entries) for (const item of items) found.add(item);
  }
  return [...found].filter((value) => typeof value === "string");
}

export function fromData(data: unknown): Values {
  if (typeof data === "string" || typeof data === "boolean") return [data];
  if (typeof data === "number") return [numberOf(String(data)) ?? UNKNOWN];
  if (Array.isArray(data)) return tuple(data.map(fromData));
  if (typeof data !== "object" || data === null) return [null];
  return object(Object.entries(data).map(([key, item]) => [key, fromData(item)]));
}

/** Every way to join one string from each part. Past MAX_LENGTH the rest is unknown. */
export function concatenate(parts: readonly Values[]): Values {
  let heads = [""];
  for (const part of parts) {
    const tails = strings(part.filter((value) => !isCollection(value)));
    const options = heads.length * tails.length > MAX_OPTIONS ? [blur(tails)] : tails;
    heads = heads.flatMap((head) => options.map((tail) => append(head, tail)));
  }
  return heads;
}

/** HCL keeps every string in Unicode's composed form, and an accent may join the letter before it. */
function append(head: string, tail: string): string {
  if (head.length > MAX_LENGTH) return head + UNKNOWN;
  return head.length > 0 && /^\p{M}/u.test(tail) ? (head + tail).normalize() : head + tail;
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
