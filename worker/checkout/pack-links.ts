import { randomUUID } from "node:crypto";
import { chmodSync, existsSync, linkSync, readdirSync, statSync } from "node:fs";
import { constants, copyFile } from "node:fs/promises";
import { join } from "node:path";
import type { Keyring } from "../../src/config/environment/keyring.ts";
import { errorCode } from "../faults.ts";
import { RunDirectory } from "../run-directory/run-directory.ts";
import { makeDirectoryForRun } from "../run-directory/untrusted.ts";

/** Copies are made again after this long, so that packs which the cache has dropped do not pile up. */
const LIFE_MS = 3_600_000;

interface Copies {
  directory: Promise<RunDirectory>;
  /** By the original's path. */
  files: Map<string, Promise<string>>;
  users: number;
  madeAt: number;
}

/**
 * Gives a checkout its history as hard links to the cache's packs, which never change. So a run needs no way into the
 * data directory, keeps its history when the cache is compacted, and copies nothing. Where the cache is on another file
 * system, as in a container, the links are to one copy of each pack that runs share.
 */
export class PackLinks {
  readonly #keys: Keyring;
  /** The latest last. */
  #copies: Copies[] = [];

  constructor(keys: Keyring) {
    this.#keys = keys;
  }

  /**
   * Makes `to` an object store with every pack of `from`. Its calls are synchronous, which is faster than the thread
   * pool.
   */
  async link(from: string, to: string): Promise<void> {
    const [source, target] = [join(from, "pack"), join(to, "pack")];
    makeDirectoryForRun(target);
    // Git names a pack's index last.
    const indexes = readdirSync(source).filter((name) => /^pack-\w+\.idx$/.test(name));
    for (const name of indexes.flatMap((index) => [index.replace(/idx$/, "pack"), index])) {
      const [original, link] = [join(source, name), join(target, name)];
      try {
        linkSync(original, link);
      } catch (error) {
        if (errorCode(error) === "EEXIST") continue;
        await this.#linkCopy(original, link);
      }
      if ((statSync(link).mode & 0o777) !== 0o444) chmodSync(link, 0o444);
    }
  }

  async prune(now: number): Promise<void> {
    const doomed = this.#copies.filter(({ users, madeAt }) => users === 0 && now >= madeAt + LIFE_MS);
    this.#copies = this.#copies.filter((copies) => !doomed.includes(copies));
    await Promise.all(doomed.map(async ({ directory }) => (await directory).remove()));
  }

  async #linkCopy(original: string, link: string): Promise<void> {
    let copies = this.#copies.at(-1);
    if (copies === undefined || Date.now() >= copies.madeAt + LIFE_MS) {
      copies = { directory: RunDirectory.create(this.#keys), files: new Map(), users: 0, madeAt: Date.now() };
      this.#copies.push(copies);
    }
    copies.users += 1;
    try {
      const copy = copies.files.get(original) ?? copyInto(copies.directory, original);
      copies.files.set(original, copy);
      if (!existsSync(link)) linkSync(await copy, link);
    } catch (error) {
      // The next run starts afresh, in case the disk was full or something removed the directory.
      copies.madeAt = 0;
      throw error;
    } finally {
      copies.users -= 1;
    }
  }
}

async function copyInto(directory: Promise<RunDirectory>, original: string): Promise<string> {
  const copy = join((await directory).paths.control, randomUUID());
  await copyFile(original, copy, constants.COPYFILE_FICLONE);
  return copy;
}
