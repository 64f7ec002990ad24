import { chmod, lstat, mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { hashOf } from "../../src/domain/collections/hash.ts";
import { faultName } from "../faults.ts";
import { CacheDirectory } from "../files/cache-directory.ts";
import { sha256OfFile } from "../files/checksums.ts";
import { tryLock, type Unlock } from "../files/lock.ts";
import { pause } from "../waiting.ts";
import { DownloadRefused } from "./failures.ts";

const KEEP_MS = 30 * 24 * 3_600_000;
const DRAFT_MS = 24 * 3_600_000;
/** Losing a lock costs a second download at worst, since entries appear whole. */
const STALE_LOCK_MS = 30_000;
const OURS = /^[\w.+-]+-[0-9a-f]{32}(\.[0-9a-f]{12}\.draft)?$/;

const Manifest = z.object({
  v: z.literal(1),
  /** Of the asset that it was unpacked from. */
  sha256: z.string(),
  main: z.string(),
  /** Each name with its SHA-256. */
  files: z.array(z.tuple([z.string(), z.string()])),
});

export interface Unpacked {
  sha256: string;
  /** The program or module, which is one of `files`. */
  main: string;
  files: string[];
}

export interface Download extends Unpacked {
  directory: string;
}

/** Puts the files in `directory`. It may use the path `scratch` for what they come from. */
type Fill = (directory: string, scratch: string) => Promise<Unpacked>;

function nameOf(label: string, key: readonly string[]): string {
  return `${label.replace(/[^\w.+-]/g, "_").slice(0, 100)}-${hashOf([1, ...key])}`;
}

/** Engines and binaries, shared by every process on the machine. One downloads an entry while the others wait. */
export class DownloadCache {
  readonly #directory: CacheDirectory;
  readonly #hashes = new Map<string, string>();

  constructor(root: string) {
    this.#directory = new CacheDirectory(root, { draftMs: DRAFT_MS, keepMs: KEEP_MS, ours: OURS });
  }

  /**
   * Gives the entry, and fills it first if need be. `key` holds all that decides its contents; `label` only makes its
   * name readable.
   */
  async obtain(label: string, key: readonly string[], fill: Fill, signal: AbortSignal): Promise<Download> {
    const name = nameOf(label, key);
    const cached = await this.#intact(name);
    if (cached !== undefined) return cached;
    const unlock = await this.#lock(this.#directory.pathOf(name), signal);
    try {
      return (await this.#intact(name)) ?? (await this.#fill(name, fill));
    } finally {
      await unlock();
    }
  }

  /** The labels of the entries that are there now under the key that `keyOf` gives. */
  async labels(keyOf: (label: string) => readonly string[]): Promise<string[]> {
    const names = await readdir(this.#directory.root).catch(() => []);
    return names.flatMap((name) => {
      const label = /^(.+)-[0-9a-f]{32}$/.exec(name)?.[1];
      return label !== undefined && nameOf(label, keyOf(label)) === name ? label : [];
    });
  }

  /** Removes what nothing has used for 30 days, and what a writer that died left. The directory may hold more. */
  prune(now: number): Promise<void> {
    return this.#directory.prune(now);
  }

  async #lock(entry: string, signal: AbortSignal): Promise<Unlock> {
    for (; ; await pause(100, signal)) {
      signal.throwIfAborted();
      try {
        await mkdir(this.#directory.root, { recursive: true });
        const unlock = await tryLock(entry, STALE_LOCK_MS);
        if (unlock !== undefined) return unlock;
      } catch (error) {
        const remedy = "Set `PLANLOCK_DOWNLOAD_DIR` to a directory that Planlock can write.";
        throw new DownloadRefused(`The cache of downloads cannot be used (${faultName(error)}).`, remedy);
      }
    }
  }

  /** A file is read again only when it has changed since this process last did. */
  async #hashOf(file: string): Promise<string> {
    const { dev, ino, size, mtimeNs } = await lstat(file, { bigint: true });
    const stamp = `${dev} ${ino} ${size} ${mtimeNs}`;
    const sha256 = this.#hashes.get(stamp) ?? (await sha256OfFile(file));
    this.#hashes.set(stamp, sha256);
    return sha256;
  }

  async #intact(entryName: string): Promise<Download | undefined> {
    const entry = this.#directory.pathOf(entryName);
    const directory = join(entry, "files");
    try {
      const { sha256, main, files } = Manifest.parse(JSON.parse(await readFile(join(entry, "manifest.json"), "utf8")));
      for (const [name, expected] of files)
        if ((await this.#hashOf(join(directory, name))) !== expected) return undefined;
      await this.#directory.markUsed(entryName);
      return { directory, sha256, main, files: files.map(([name]) => name) };
    } catch {
      return undefined;
    }
  }

  #fill(entryName: string, fill: Fill): Promise<Download> {
    const entry = this.#directory.pathOf(entryName);
    return this.#directory.withDraft(entryName, async (draft) => {
      await mkdir(join(draft, "files"), { recursive: true });
      const unpacked = await fill(join(draft, "files"), join(draft, "scratch"));
      await rm(join(draft, "scratch"), { force: true });
      const manifest: z.infer<typeof Manifest> = { v: 1, ...unpacked, files: [] };
      for (const name of unpacked.files) {
        await chmod(join(draft, "files", name), 0o555);
        manifest.files.push([name, await this.#hashOf(join(draft, "files", name))]);
      }
      await writeFile(join(draft, "manifest.json"), JSON.stringify(manifest));
      await rm(entry, { recursive: true, force: true });
      await rename(draft, entry);
      return { ...unpacked, directory: join(entry, "files") };
    });
  }
}
