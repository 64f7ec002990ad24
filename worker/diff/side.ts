import { digitsOf, isObject } from "../drivers/plan/exact-json.ts";

/** A value before or after a change, with the masks that mirror its shape. */
export interface Side {
  value: unknown;
  sensitive?: unknown;
  unknown?: unknown;
}

export type Step = string | number;

export const NOTHING: Side = { value: null };

/** An object or a map, and not the stand-in for a long number. */
export function isMap(value: unknown): value is Record<string, unknown> {
  return isObject(value) && digitsOf(value) === undefined;
}

/** Own members only: a map may have a key such as `constructor`. */
export function memberOf(value: unknown, step: Step): unknown {
  return typeof value === "object" && value !== null && Object.hasOwn(value, step) ? Reflect.get(value, step) : null;
}

export function inside({ value, sensitive, unknown }: Side, step: Step): Side {
  return {
    value: memberOf(value, step),
    sensitive: sensitive === true || memberOf(sensitive, step),
    unknown: memberOf(unknown, step),
  };
}

/** A plan leaves an unknown member out of its object, and names it in the mask alone. */
export function keysOf({ value, unknown }: Side): string[] {
  const keys = isMap(value) ? Object.keys(value) : [];
  return isObject(unknown) ? [...new Set([...keys, ...Object.keys(unknown)])] : keys;
}

export function itemsOf(side: Side): Side[] {
  return Array.isArray(side.value) ? side.value.map((_, index) => inside(side, index)) : [];
}

export function isAbsent({ value, unknown }: Side): boolean {
  return unknown !== true && (value === null || value === undefined);
}
