/** Computes the result for each key once. With a `WeakMap` as `known`, a result is freed together with its key. */
export function memoize<Key, Result extends object>(
  compute: (key: Key) => Result,
  known: Pick<Map<Key, Result>, "get"> & { set(key: Key, result: Result): unknown } = new Map(),
): (key: Key) => Result {
  return (key) => {
    let result = known.get(key);
    if (result === undefined) known.set(key, (result = compute(key)));
    return result;
  };
}
