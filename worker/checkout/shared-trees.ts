import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Checked } from "../../src/domain/text/problem.ts";
import type { Keyring } from "../../src/config/environment/keyring.ts";
import { type Clone, updateKey, writeClone } from "./git-clone.ts";
import { PackLinks } from "./git-packs.ts";
import { RunDirectory } from "../run-directory/run-directory.ts";
import type { Loan } from "../run-directory/enclosure.ts";
import { SerialQueues } from "./serial-queues.ts";

const MAX_IDLE = 4;
/** However busy it is. Git never rewrites an unchanged file, and the system removes those in /tmp that grow old. */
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
  borrow(repositoryId: number, clone: Clone): Promise<Checked<Loan>> {
    return this.#borrowings.run(repositoryId, () => this.#borrow(repositoryId, clone));
  }

  /** Of those that nobody is reading, keeps only the latest few that can still be lent. */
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

  async #borrow(repositoryId: number, clone: Clone): Promise<Checked<Loan>> {
    const held = { id: clone.id, head: clone.parts[0].id, updateKey: updateKey(clone) };
    const isOurs = (checkout: Checkout): boolean =>
      checkout.repositoryId === repositoryId && isSound(checkout, Date.now());
    const ready = [...this.#checkouts].find((checkout) => isOurs(checkout) && checkout.id === held.id);
    if (ready !== undefined) return { ok: true, value: lend(ready) };

    const spare = this.#idle().find((checkout) => isOurs(checkout) && checkout.updateKey === held.updateKey);
    if (spare?.updateKey !== undefined) {
      this.#checkouts.delete(spare);
      // Its old tree may have left the cache since. A fault that is the new tree's comes again below.
      const updated = await this.#fill({ ...spare, ...held }, clone, spare.head).catch(() => undefined);
      if (updated?.ok) return updated;
    }
    const directory = await RunDirectory.create(this.#keys);
    return this.#fill({ repositoryId, ...held, directory, readers: 0, idleSince: 0, madeAt: Date.now() }, clone);
  }

  /** A checkout that git did not finish is never lent. */
  async #fill(checkout: Checkout, clone: Clone, holding?: string): Promise<Checked<Loan>> {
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

function lend(checkout: Checkout): Loan {
  checkout.readers += 1;
  let lent = true;
  return {
    path: checkout.directory.paths.tree,
    giveBack() {
      if (lent) checkout.readers -= 1;
      lent = false;
      checkout.idleSince = Date.now();
    },
  };
}
