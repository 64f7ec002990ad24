import { type ConversionContext, toNumber } from "../conversions.ts";
import { type Collection, inOrder, isAnything, isCollection, isNumber, markedText, MAX_LENGTH } from "../values.ts";
import { type Entry, plain, type Value, type Values } from "../values.ts";

/** What a function may ask of the evaluation that calls it. */
export interface FunctionContext extends ConversionContext {
  /** The last segment of the checkout's path. */
  checkout: string;
  /** What `jsondecode` and `yamldecode` gave, by text. */
  decoded: Map<string, Values>;
  /** Where the tool runs, from the repository root. */
  workingDirectory(): string;
  /** Reports values whose use cannot be followed. Whatever looks like a path in them counts as a file that is read. */
  mention(values: Values): void;
  /** Text whose decoded value is not known, so that the paths in it cannot be followed. */
  undecoded?(texts: Values): void;
}

/** The least and the most arguments, and the result for one choice of them. */
export type Builtin = readonly [least: number, most: number, apply: (args: Arguments) => Values];
export type Builtins = Readonly<Record<string, Builtin>>;

/** These two end a call. Each is made once, as collecting a stack trace would cost more than the call. */
export const FAILURE = new Error("The tool would fail on this call.");
export const UNDECIDED = new Error("The result of this call cannot be known.");

export function fail(): never {
  throw FAILURE;
}

export function undecided(): never {
  throw UNDECIDED;
}

/** Call it before making a string, so that one that is too long is never made. */
export function allowLength(length: number): void {
  if (length > MAX_LENGTH) undecided();
}

/** An element as a string, with its marks. */
export function textOf(item: Values): string {
  if (item.every((value) => value === null || isCollection(value))) fail();
  return markedText(item) ?? undecided();
}

/** One value for each argument, converted as HCL converts it to a parameter's type. */
export class Arguments {
  readonly values: Values;
  readonly context: FunctionContext;

  constructor(values: Values, context: FunctionContext) {
    this.values = values;
    this.context = context;
  }

  each<T>(read: (position: number) => T, from = 0): T[] {
    return this.values.slice(from).map((_, offset) => read(from + offset));
  }

  /** Not a null, and not a value of which nothing is known. */
  value(position: number): NonNullable<Value> {
    const value = this.values[position] ?? fail();
    return isAnything(value) ? undecided() : value;
  }

  text(position: number): string {
    return plain(textOf([this.value(position)]));
  }

  number(position: number): bigint | number {
    const [value = fail()] = toNumber(this.value(position));
    return isNumber(value) ? value : undecided();
  }

  integer(position: number): number {
    const value = this.number(position);
    return typeof value !== "bigint" ? fail() : BigInt.asIntN(32, value) === value ? Number(value) : undecided();
  }

  collection(position: number): Collection {
    const value = this.value(position);
    if (!isCollection(value)) fail();
    this.context.budget.spend(value.entries.length);
    return value.shape === undefined ? undecided() : value;
  }

  /** Of a list, or of a set where `sets` allows one. */
  items(position: number, sets = true): Values[] {
    const { entries, shape, structural } = this.collection(position);
    if (shape === "map" || (shape === "set" && !sets)) fail();
    // An empty list may have an element type that the function does not take.
    if (entries.length === 0 && !structural) this.context.mayFail();
    return entries.map(([, item]) => item);
  }

  /** Of a map, in the order of their keys. */
  entries(position: number): Entry[] {
    const { entries, shape } = this.collection(position);
    return shape === "map" ? inOrder(entries, ([key]) => key) : fail();
  }
}
