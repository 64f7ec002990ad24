import { hash } from "node:crypto";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { CacheDirectory } from "../files/cache-directory.ts";
import { readPlainFile } from "../run-directory/untrusted.ts";
import type { PackageLimits } from "./limits.ts";

const DRAFT_MS = 3_600_000;

function nameOf(url: URL, sha256: string): string {
  return `${hash("sha256", `${sha256} ${url.href}`)}.tgz`;
}

/**
 * Archives by their address and SHA-256, so that a new address with an old checksum is fetched, and refused.
 * Processes share it without a lock: an entry appears whole, and is read once into memory and checked there, so the
 * worst that another can do is to cause a download.
 */
export class PackageCache {
  readonly #directory: CacheDirectory;
  readonly #limits: PackageLimits;

  constructor(dataDir: string, limits: PackageLimits) {
    const retention = { draftMs: DRAFT_MS, maxBytes: limits.cacheBytes };
    this.#directory = new CacheDirectory(join(dataDir, "packages", "v1"), retention);
    this.#limits = limits;
  }

  async read(url: URL, sha256: string): Promise<Buffer | undefined> {
    const name = nameOf(url, sha256);
    const archive = await readPlainFile(this.#directory.pathOf(name), this.#limits.compressedBytes).catch(
      () => undefined,
    );
    if (archive === undefined || hash("sha256", archive) !== sha256) return undefined;
    await this.#directory.markUsed(name);
    return archive;
  }

  async store(url: URL, archive: Buffer): Promise<void> {
    const name = nameOf(url, hash("sha256", archive));
    await mkdir(this.#directory.root, { recursive: true, mode: 0o700 });
    const stored = this.#directory.withDraft(name, async (draft) => {
      await writeFile(draft, archive, { flag: "wx", mode: 0o600 });
      await rename(draft, this.#directory.pathOf(name));
    });
    await stored.finally(() => this.#directory.prune(Date.now()));
  }
}
