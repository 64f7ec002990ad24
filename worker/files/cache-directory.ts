import { randomBytes } from "node:crypto";
import { lstat, readdir, rename, rm, utimes } from "node:fs/promises";
import { join } from "node:path";
import { unlessMissing } from "../faults.ts";

/** Each entry counts as at least this many bytes, so that `maxBytes` also limits the number of entries. */
const LEAST_CHARGE = 256 * 1024;

export interface Retention {
  /** A draft of this age was left by a writer that died. */
  draftMs: number;
  /** How long an entry is kept after its last use. */
  keepMs?: number;
  /** For entries that are single files. The least recently used go first. */
  maxBytes?: number;
  /** Matches this cache's names, in a directory that may hold other things too. */
  ours?: RegExp;
}

/**
 * What the caches of packages, downloads, providers, git and Git LFS have in common: entries that appear and go whole.
 */
export class CacheDirectory {
  readonly root: string;
  readonly #retention: Retention;

  constructor(root: string, retention: Retention) {
    this.root = root;
    this.#retention = retention;
  }

  pathOf(name: string): string {
    return join(this.root, name);
  }

  async markUsed(name: string): Promise<void> {
    await utimes(this.pathOf(name), new Date(), new Date()).catch(() => {});
  }

  /**
   * `write` is given a free path, and renames it to an entry's once it is whole. Whatever it leaves there is removed.
   */
  async withDraft<T>(name: string, write: (draft: string) => Promise<T>): Promise<T> {
    const draft = this.pathOf(`${name}.${randomBytes(6).toString("hex")}.draft`);
    try {
      return await write(draft);
    } finally {
      await rm(draft, { recursive: true, force: true });
    }
  }

  /** Renames it first, so that nobody sees half of it. */
  async remove(name: string): Promise<void> {
    await this.withDraft(name, (doomed) => unlessMissing(rename(this.pathOf(name), doomed)));
  }

  async prune(now: number): Promise<void> {
    const { draftMs, keepMs = Infinity, maxBytes = Infinity, ours } = this.#retention;
    const entries: { name: string; used: number; bytes: number }[] = [];
    for (const name of (await unlessMissing(readdir(this.root))) ?? []) {
      const found = ours?.test(name) === false ? undefined : await unlessMissing(lstat(this.pathOf(name)));
      if (found === undefined) continue;
      if (!name.endsWith(".draft")) entries.push({ name, used: found.mtimeMs, bytes: found.size });
      else if (found.mtimeMs < now - draftMs) await rm(this.pathOf(name), { recursive: true, force: true });
    }
    let total = 0;
    for (const { name, used, bytes } of entries.toSorted((a, b) => b.used - a.used)) {
      total += Math.max(bytes, LEAST_CHARGE);
      if (total <= maxBytes && used >= now - keepMs) continue;
      await this.remove(name);
    }
  }
}
