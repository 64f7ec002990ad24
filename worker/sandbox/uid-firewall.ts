import type { Following, NetworkLimit } from "../network/limit/network-limit.ts";
import { runNft, systemProgram, tableOf, tableRemoval } from "../network/limit/nftables.ts";
import { ifUnused, leaseScope } from "../run-directory/uids.ts";

const SWEEP_EVERY_MS = 600_000;
/** Longer than any run and its grace. */
const ABANDONED_MS = 8 * 86_400_000;

const TABLE = /^table inet (planlock_(\d+)_(\w+))$/gm;

export interface UidRules extends Following {
  /** Call it after `stop`, while the uid is still leased and has no process. */
  remove(): Promise<void>;
}

/**
 * The network limit under `user`: a table in the worker's own network namespace for each run, which matches only that
 * run's uid. The kernel keeps it when the worker dies. Its name also says whose lease it is, since containers that share
 * a network each lease the same uids.
 */
export class UidFirewall {
  readonly #limit: NetworkLimit;
  readonly #nft: string[];
  #sweptAt = -Infinity;

  constructor(limit: NetworkLimit, path: string) {
    this.#limit = limit;
    this.#nft = [systemProgram("nft", path)];
  }

  /** The caller holds the uid's lease. */
  guard(uid: number): UidRules {
    const name = `planlock_${uid}_${leaseScope()}`;
    const selection = [`meta skuid ${uid} goto judge comment "since ${Date.now()}"`];
    let loaded: string | undefined;
    const following = this.#limit.follow(async (rules) => {
      const table = tableOf(name, selection, rules);
      if (table !== loaded) await runNft(this.#nft, table);
      loaded = table;
    });
    // What fails here is left for the next sweep.
    if (performance.now() - this.#sweptAt > SWEEP_EVERY_MS) this.#sweep().catch(() => {});
    return { ...following, remove: () => this.#remove(name).catch(() => {}) };
  }

  async #remove(name: string): Promise<void> {
    await runNft(this.#nft, tableRemoval(name));
  }

  /** Removes the tables of killed workers' runs. Another container's leases cannot be seen, so its tables go by age. */
  async #sweep(): Promise<void> {
    this.#sweptAt = performance.now();
    for (const [, name = "", uid, scope] of (await runNft(this.#nft, "list tables inet")).matchAll(TABLE)) {
      if (scope === leaseScope()) {
        await ifUnused(Number(uid), () => this.#remove(name));
        continue;
      }
      const [, since] = /comment "since (\d+)"/.exec(await runNft(this.#nft, `list table inet ${name}`)) ?? [];
      if (Date.now() - Number(since) > ABANDONED_MS) await this.#remove(name);
    }
  }
}
