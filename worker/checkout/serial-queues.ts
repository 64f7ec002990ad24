import pLimit, { type LimitFunction } from "p-limit";

/** Runs the tasks of each key one at a time, in order. */
export class SerialQueues<Key> {
  readonly #queues = new Map<Key, LimitFunction>();

  /** If `signal` aborts while the task waits, the caller gets its reason at once and the task never starts. */
  run<T>(key: Key, task: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const queue = this.#queues.get(key) ?? pLimit(1);
    this.#queues.set(key, queue);
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const leave = (): void => reject(signal?.reason);
      signal?.addEventListener("abort", leave);
      queue(() => {
        signal?.removeEventListener("abort", leave);
        signal?.throwIfAborted();
        return task();
      }).then(resolve, reject);
    });
  }
}
