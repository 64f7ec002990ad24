import { createHash, randomUUID } from "node:crypto";
import { lstat, mkdir, readdir, rename, rm, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { unlessMissing } from "../faults.ts";
import { readPlainFile } from "../workspace/untrusted.ts";
import type { PackageLimits } from "./limits.ts";

const DRAFT_MS = 3_600_000;
/** So that the bound on bytes bounds the number of files too. */
const LEAST_CHARGE = 256 * 1024;

export function sha256Of(archive: Buffer): string {
  return createHash("sha256").update(archive).digest("hex");
}

/**
 * Archives by their address and SHA-256, so that a new address with an old checksum is fetched, and refused.
 * Processes share it without a lock: an entry appears whole, and is read once into memory and checked there, so the
 * worst that another can do is to cause a download.
 */
export class PackageCache {
  readonly #root: string;
  readonly #limits: PackageLimits;

  constructor(dataDir: string, limits: PackageLimits) {
    this.#root = join(dataDir, "packages", "v1");
    this.#limits = limits;
  }

  #pathOf(url: URL, sha256: string): string {
    return join(this.#root, `${sha256Of(Buffer.from(`${sha256} ${url.href}`))}.tgz`);
  }

  async read(url: URL, sha256: string): Promise<Buffer | undefined> {
    const path = this.#pathOf(url, sha256);
    const archive = await readPlainFile(path, this.#limits.compressedBytes).catch(() => undefined);
    if (archive === undefined || sha256Of(archive) !== sha256) return undefined;
    await utimes(path, new Date(), new Date()).catch(() => {});
    return archive;
  }

  async store(url: URL, archive: Buffer): Promise<void> {
    await mkdir(this.#root, { recursive: true, mode: 0o700 });
    const draft = join(this.#root, `${randomUUID()}.draft`);
    try {
      await writeFile(draft, archive, { flag: "wx", mode: 0o600 });
      await rename(draft, this.#pathOf(url, sha256Of(archive)));
    } finally {
      await rm(draft, { force: true });
      await this.#trim();
    }
  }

  /** The least recently used go first. So does what a writer that died left. */
  async #trim(): Promise<void> {
    const entries: { path: string; used: number; bytes: number }[] = [];
    for (const name of await readdir(this.#root)) {
      const path = join(this.#root, name);
      const found = await unlessMissing(lstat(path));
      if (found === undefined) continue;
      if (!name.endsWith(".draft")) entries.push({ path, used: found.mtimeMs, bytes: found.size });
      else if (found.mtimeMs < Date.now() - DRAFT_MS) await rm(path, { force: true });
    }
    let total = 0;
    for (const { path, bytes } of entries.toSorted((a, b) => b.used - a.used)) {
      total += Math.max(bytes, LEAST_CHARGE);
      if (total > this.#limits.cacheBytes) await rm(path, { force: true });
    }
  }
}
