/** Records are plain JSON, which these handle several times faster than `structuredClone` and `isDeepStrictEqual`. */

function isContainer(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}

export function copyOf<Value>(value: Value): Value;
export function copyOf(value: unknown): unknown {
  if (!isContainer(value)) return value;
  if (Array.isArray(value)) return value.map(copyOf);
  const copy = { ...value };
  for (const key in copy) if (typeof copy[key] === "object") copy[key] = copyOf(copy[key]);
  return copy;
}

/** The order of keys does not count. A part that both share is not looked into. */
export function isSame(first: unknown, second: unknown): boolean {
  if (first === second) return true;
  if (!isContainer(first) || !isContainer(second)) return false;
  if (Array.isArray(first) || Array.isArray(second)) {
    const alike = Array.isArray(first) && Array.isArray(second) && first.length === second.length;
    return alike && first.every((item, index) => isSame(item, second[index]));
  }
  const keys = Object.keys(first);
  return (
    keys.length === Object.keys(second).length &&
    keys.every((key) => Object.hasOwn(second, key) && isSame(first[key], second[key]))
  );
}

/** Freezes it all the way down, in place. A part that is frozen already is taken to be so throughout. */
export function frozen<Value>(value: Value): Value {
  if (isContainer(value) && !Object.isFrozen(value))
    for (const part of Object.values(Object.freeze(value))) frozen(part);
  return value;
}
