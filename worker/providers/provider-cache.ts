import { createHash, hash } from "node:crypto";
import { createReadStream, createWriteStream, existsSync } from "node:fs";
import { chmod, mkdir, readdir, rename, symlink } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { pipeline } from "node:stream/promises";
import { CacheDirectory } from "../files/cache-directory.ts";
import { sha256OfFile } from "../files/checksums.ts";
import { tryLock } from "../files/lock.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";
import { makeDirectoryForRun, resolveInside } from "../run-directory/untrusted.ts";
import { lockedProviders } from "./lock-file.ts";

const KEEP_MS = 30 * 24 * 3_600_000;
const DRAFT_MS = 3_600_000;
const STALE_LOCK_MS = 60_000;

/** Undefined when the package holds anything but files and directories. */
async function filesOf(directory: string): Promise<string[] | undefined> {
  const files: string[] = [];
  for (const entry of await readdir(directory, { withFileTypes: true })) {
    const path = join(directory, entry.name);
    const found = entry.isFile() ? [path] : entry.isDirectory() ? await filesOf(path) : undefined;
    if (found === undefined || entry.name.includes("\n")) return undefined;
    files.push(...found);
  }
  return files;
}

/** The `h1:` scheme of lock files, which is that of Go modules. */
async function hashOf(directory: string, names: readonly string[]): Promise<string> {
  const summary = createHash("sha256");
  for (const name of names.toSorted((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)))) {
    summary.update(`${await sha256OfFile(join(directory, name))}  ${name}\n`);
  }
  return summary.digest("base64");
}

/**
 * Providers that runs share. An entry is named by its provider and by the checksum that Planlock computed of it, and
 * a run gets only entries that its own lock file pins. So whatever one pull request gets in, no other is given it
 * in place of something else. Entries appear whole and never change.
 *
 * A lock file can also pin a program that the pull request's hook put in a provider's place. So what comes from a run
 * that is `exposed`, as unreviewed code could run before its `init` ended, is lent only to other such runs.
 */
export class ProviderCache {
  readonly #directory: CacheDirectory;

  constructor(directory: string) {
    this.#directory = new CacheDirectory(join(directory, "v1"), { draftMs: DRAFT_MS, keepMs: KEEP_MS });
  }

  async prepare(): Promise<void> {
    makeDirectoryForRun(this.#directory.root);
  }

  /**
   * Before the run's first command. `init` takes a link for an installed provider, once it has checked the checksum.
   */
  async linkInto(paths: RunPaths, stackPath: string, exposed = false): Promise<void> {
    for (const { place, hashes } of await lockedProviders(paths, stackPath)) {
      const entry = this.#find(place, hashes, exposed);
      if (entry === undefined) continue;
      await this.#directory.markUsed(basename(entry));
      const link = join(paths.providers, place);
      await mkdir(dirname(link), { recursive: true });
      await symlink(entry, link);
    }
  }

  /** After `init`, while no process of the run is alive. What is linked, from here or a mirror, needs no copy. */
  async addFrom(paths: RunPaths, stackPath: string, exposed = false): Promise<void> {
    for (const { place, hashes } of await lockedProviders(paths, stackPath)) {
      const installed = resolveInside(paths.data, join(paths.providers, place), "directory");
      if (installed === undefined || hashes.length === 0) continue;
      // Nobody waits for another writer: each run has a copy of its own by now.
      const unlock = await tryLock(this.#entry(place, ""), STALE_LOCK_MS);
      if (unlock === undefined) continue;
      try {
        if (this.#find(place, hashes, exposed) === undefined) await this.#store(installed, place, hashes, exposed);
      } finally {
        await unlock();
      }
    }
  }

  /** Removes what no run has used for 30 days, and what a writer that died left. */
  prune(now: number): Promise<void> {
    return this.#directory.prune(now);
  }

  #find(place: string, hashes: readonly string[], exposed: boolean): string | undefined {
    const kinds = exposed ? [false, true] : [false];
    return kinds
      .flatMap((kind) => hashes.map((each) => this.#entry(place, each, kind)))
      .find((entry) => existsSync(entry));
  }

  #entry(place: string, checksum: string, exposed = false): string {
    const [, , type, version] = place.split("/");
    return this.#directory.pathOf(
      `${type}-${version}-${hash("sha256", `${place} ${checksum}`)}${exposed ? "-exposed" : ""}`,
    );
  }

  async #store(installed: string, place: string, hashes: readonly string[], exposed: boolean): Promise<void> {
    const names = (await filesOf(installed))?.map((file) => relative(installed, file));
    if (names === undefined || names.length === 0) return;
    await this.#directory.withDraft("provider", async (draft) => {
      // The checksum does not cover modes, so the package's own are not kept.
      for (const name of names) {
        makeDirectoryForRun(dirname(join(draft, name)));
        await pipeline(createReadStream(join(installed, name)), createWriteStream(join(draft, name), { mode: 0o600 }));
        await chmod(join(draft, name), 0o755);
      }
      const checksum = await hashOf(draft, names);
      if (hashes.includes(checksum)) await rename(draft, this.#entry(place, checksum, exposed));
    });
  }
}
