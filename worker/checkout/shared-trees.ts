import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Keyring } from "../../src/config/environment/keyring.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import { RunDirectory } from "../run-directory/run-directory.ts";
import type { BorrowedTree } from "../run-directory/sandbox.ts";
import { type Clone, updateKey, writeClone } from "./clone.ts";
import { PackLinks } from "./pack-links.ts";
import { SerialQueues } from "./serial-queues.ts";

const MAX_IDLE = 4;
/**
 * Even a busy checkout is replaced after this long: git never rewrites an unchanged file, and the system cleans old
 * ones out of /tmp.
 */
const LIFE_MS = 3_600_000;

interface Checkout {
  repositoryId: number;
  /** Of the clone that it holds. */
  id: string;
  head: string;
  updateKey: string | undefined;
  directory: RunDirectory;
  readers: number;
  idleSince: number;
  madeAt: number;
}

/**
 * Whole checkouts that runs read and only git writes. So one that nobody is reading can be turned into another tree of
 * its repository by the difference alone. Each lies in a run directory, which is cleaned up if its worker dies.
 */
export class SharedTrees {
  /** The history that all checkouts share, those of single runs too. */
  readonly packs: PackLinks;
  readonly #keys: Keyring;
  readonly #checkouts = new Set<Checkout>();
  readonly #borrowings = new SerialQueues<number>();

  constructor(keys: Keyring) {
    this.packs = new PackLinks(keys);
    this.#keys = keys;
  }

  /** One at a time for each repository, so that runs which want the same tree wait for one checkout of it. */
  borrow(repositoryId: number, clone: Clone): Promise<Checked<BorrowedTree>> {
    return this.#borrowings.run(repositoryId, () => this.#borrow(repositoryId, clone));
  }

  /** Of those that nobody is reading, keeps only the latest few that are still usable. */
  async prune(now: number): Promise<void> {
    const doomed = this.#idle().filter((checkout, rank) => rank >= MAX_IDLE || !isSound(checkout, now));
    for (const checkout of doomed) this.#checkouts.delete(checkout);
    await Promise.all(doomed.map(({ directory }) => directory.remove()));
    await this.packs.prune(now);
  }

  /** The latest first. */
  #idle(): Checkout[] {
    return [...this.#checkouts].filter(({ readers }) => readers === 0).toSorted((a, b) => b.idleSince - a.idleSince);
  }

  async #borrow(repositoryId: number, clone: Clone): Promise<Checked<BorrowedTree>> {
    const held = { id: clone.id, head: clone.parts[0].id, updateKey: updateKey(clone) };
    const isOurs = (checkout: Checkout): boolean =>
      checkout.repositoryId === repositoryId && isSound(checkout, Date.now());
    const ready = [...this.#checkouts].find((checkout) => isOurs(checkout) && checkout.id === held.id);
    if (ready !== undefined) return { ok: true, value: lend(ready) };

    const spare = this.#idle().find((checkout) => isOurs(checkout) && checkout.updateKey === held.updateKey);
    if (spare?.updateKey !== undefined) {
      this.#checkouts.delete(spare);
      // The update fails if the old tree has left the cache. If the new tree is at fault, the fresh checkout below reports it.
      const updated = await this.#fill({ ...spare, ...held }, clone, spare.head).catch(() => undefined);
      if (updated?.ok) return updated;
    }
    const directory = await RunDirectory.create(this.#keys);
    return this.#fill({ repositoryId, ...held, directory, readers: 0, idleSince: 0, madeAt: Date.now() }, clone);
  }

  /** No run is given a checkout that git did not finish. */
  async #fill(checkout: Checkout, clone: Clone, holding?: string): Promise<Checked<BorrowedTree>> {
    const { tree } = checkout.directory.paths;
    try {
      // Runs see it read-only, so its history can lie inside.
      const written = await writeClone(clone, { tree, history: join(tree, ".git", "history"), holding }, this.packs);
      if (!written.ok) return written;
      this.#checkouts.add(checkout);
      return { ok: true, value: lend(checkout) };
    } finally {
      if (!this.#checkouts.has(checkout)) await checkout.directory.remove();
    }
  }
}

function isSound({ madeAt, directory }: Checkout, now: number): boolean {
  return now < madeAt + LIFE_MS && existsSync(directory.paths.tree);
}

function lend(checkout: Checkout): BorrowedTree {
  checkout.readers += 1;
  let lent = true;
  return {
    path: checkout.directory.paths.tree,
    release() {
      if (lent) checkout.readers -= 1;
      lent = false;
      checkout.idleSince = Date.now();
    },
  };
}
