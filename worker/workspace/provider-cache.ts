import { createHash, randomUUID } from "node:crypto";
import { createReadStream, createWriteStream, existsSync } from "node:fs";
import { chmod, lstat, mkdir, readdir, rename, rm, symlink, utimes } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { pipeline } from "node:stream/promises";
import { lock } from "proper-lockfile";
import { errorCode, unlessMissing } from "../faults.ts";
import type { RunPaths } from "./run-paths.ts";
import { readInside, resolveInside } from "./untrusted.ts";

export const LOCK_FILE = ".terraform.lock.hcl";

const KEEP_MS = 30 * 24 * 3_600_000;
export const MAX_LOCK_FILE_BYTES = 2 ** 20;
const PLATFORM = `${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}`;
const WRITING = { realpath: false, stale: 60_000, onCompromised: (): void => {} };

interface LockedProvider {
  /** `HOST/NAMESPACE/TYPE/VERSION/PLATFORM`, as under the binary's own `providers`. */
  place: string;
  /** The `h1:` checksums, without the prefix. */
  hashes: string[];
}

/** Knows only the form that the binaries write. What it misses is installed as if there were no cache. */
async function lockedProviders({ tree }: RunPaths, stackPath: string): Promise<LockedProvider[]> {
  const text = (await readInside(tree, join(tree, stackPath, LOCK_FILE), MAX_LOCK_FILE_BYTES)) ?? "";
  const providers = text.split(/^provider /m).flatMap((block) => {
    const [, source] = /^"(\w[\w.:-]{0,200}\/\w[\w-]{0,100}\/\w[\w-]{0,100})"/.exec(block) ?? [];
    const [, version] = /^[ \t]*version *= *"(\d[\w.+-]{0,100})"/m.exec(block) ?? [];
    const hashes = block.match(/(?<="h1:)[A-Za-z\d+/]{43}=(?=")/g) ?? [];
    return source && version ? [{ place: join(source, version, PLATFORM), hashes }] : [];
  });
  return [...new Map(providers.map((provider) => [provider.place, provider])).values()];
}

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
    const content = createHash("sha256");
    await pipeline(createReadStream(join(directory, name)), content);
    summary.update(`${content.digest("hex")}  ${name}\n`);
  }
  return summary.digest("base64");
}

async function makePublic(directory: string): Promise<void> {
  if (existsSync(directory)) return;
  await makePublic(dirname(directory));
  await mkdir(directory, { recursive: true, mode: 0o755 });
  await chmod(directory, 0o755);
}

/**
 * Providers that runs share. An entry is named by its provider and by the checksum that Planlock computed of it, and
 * a run is lent only entries that its own lock file pins. So whatever one pull request gets in, no other is given it
 * in place of something else. Entries appear whole and never change.
 */
export class ProviderCache {
  readonly #root: string;

  constructor(directory: string) {
    this.#root = join(directory, "v1");
  }

  async prepare(): Promise<void> {
    await makePublic(this.#root);
  }

  /** Before the run's first command. `init` takes a link for an installed provider, once it has checked the checksum. */
  async lend(paths: RunPaths, stackPath: string): Promise<void> {
    for (const { place, hashes } of await lockedProviders(paths, stackPath)) {
      const entry = hashes.map((hash) => this.#entry(place, hash)).find((candidate) => existsSync(candidate));
      if (entry === undefined) continue;
      await utimes(entry, new Date(), new Date()).catch(() => {});
      const link = join(paths.data, "providers", place);
      await mkdir(dirname(link), { recursive: true });
      await symlink(entry, link);
    }
  }

  /** After `init`, while no process of the run is alive. What is linked, from here or a mirror, needs no copy. */
  async promote(paths: RunPaths, stackPath: string): Promise<void> {
    for (const { place, hashes } of await lockedProviders(paths, stackPath)) {
      const installed = await resolveInside(paths.data, join(paths.data, "providers", place), "directory");
      if (installed === undefined || hashes.length === 0) continue;
      await this.#asOnlyWriter(place, async () => {
        if (!hashes.some((hash) => existsSync(this.#entry(place, hash)))) await this.#store(installed, place, hashes);
      });
    }
  }

  /** Removes what no run was lent for 30 days, and what a writer that died left. */
  async prune(now: number): Promise<void> {
    for (const name of await readdir(this.#root)) {
      const path = join(this.#root, name);
      const used = (await unlessMissing(lstat(path)))?.mtimeMs ?? now;
      if (used >= now - (name.endsWith(".draft") ? 3_600_000 : KEEP_MS)) continue;
      const doomed = this.#draft();
      await unlessMissing(rename(path, doomed));
      await rm(doomed, { recursive: true, force: true });
    }
  }

  #entry(place: string, hash: string): string {
    const [, , type, version] = place.split("/");
    return join(this.#root, `${type}-${version}-${createHash("sha256").update(`${place} ${hash}`).digest("hex")}`);
  }

  #draft(): string {
    return join(this.#root, `${randomUUID()}.draft`);
  }

  /** Nobody waits for the writer: each run has a copy of its own by now. */
  async #asOnlyWriter(place: string, write: () => Promise<void>): Promise<void> {
    const release = await lock(this.#entry(place, ""), WRITING).catch((error: unknown) => {
      if (errorCode(error) === "ELOCKED") return undefined;
      throw error;
    });
    if (release !== undefined) await write().finally(() => release().catch(() => {}));
  }

  async #store(installed: string, place: string, hashes: readonly string[]): Promise<void> {
    const names = (await filesOf(installed))?.map((file) => relative(installed, file));
    if (names === undefined || names.length === 0) return;
    const draft = this.#draft();
    try {
      // The checksum does not cover modes, so the package's own are not kept.
      for (const name of names) {
        await makePublic(dirname(join(draft, name)));
        await pipeline(createReadStream(join(installed, name)), createWriteStream(join(draft, name), { mode: 0o600 }));
        await chmod(join(draft, name), 0o755);
      }
      const hash = await hashOf(draft, names);
      if (hashes.includes(hash)) await rename(draft, this.#entry(place, hash));
    } finally {
      await rm(draft, { recursive: true, force: true });
    }
  }
}
