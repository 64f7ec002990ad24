import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { WorkingData } from "./working-data.ts";

/** What keeps several servers out of each other's way at GitHub. No record's safety rests on these. */
export class Locks {
  readonly #data: WorkingData;
  readonly #leaseMs: number;

  constructor(data: WorkingData, leaseMs: number) {
    this.#data = data;
    this.#leaseMs = leaseMs;
  }

  /** True for one caller in each period. */
  once(name: string, periodMs: number): Promise<boolean> {
    return this.#data.add("lock", name, "", periodMs);
  }

  /** Whether the period that `once` began is still running. */
  async isDone(name: string): Promise<boolean> {
    return (await this.#data.get("lock", name)) !== undefined;
  }

  async exclusively<T>(name: string, work: () => Promise<T>): Promise<T> {
    const owner = randomUUID();
    while (!(await this.#data.add("lock", name, owner, this.#leaseMs))) await sleep(50);
    // A lock that is not renewed or released runs out by itself.
    const renew = (): void => void this.#data.replace("lock", name, owner, owner, this.#leaseMs).catch(() => {});
    const renewal = setInterval(renew, this.#leaseMs / 3);
    try {
      return await work();
    } finally {
      clearInterval(renewal);
      await this.#data.remove("lock", name, owner).catch(() => {});
    }
  }
}
