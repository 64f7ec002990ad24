import { createHash, hash } from "node:crypto";
import { type BigIntStats, lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative } from "node:path";
import type { Entry as GitEntry } from "../../src/discovery/git/git-objects.ts";
import type { Problem } from "../../src/domain/text/problem.ts";
import { readLock } from "../providers/lock-file.ts";
import type { RunDirectory } from "../run-directory/run-directory.ts";
import { onDisk } from "../run-directory/run-paths.ts";
import { laterSnapshot } from "./contents.ts";
import { type Entry, extendSnapshot, isLeftOut, type Snapshot, stampOf, takeSnapshot } from "./snapshot.ts";

const MAX_LINKS = 40;

/** Whether that is the content of the committed file, or the target of the committed link, at a path of the repository. */
export type IsCommitted = (path: string, content: Buffer) => boolean;

/** False for a file that git converts as it checks it out, whose hash is not of what is on disk. */
export function inGit(entries: ReadonlyMap<string, GitEntry>): IsCommitted {
  return (path, content) => {
    const { hash: id = "" } = entries.get(path) ?? {};
    const blob = createHash(id.length === 64 ? "sha256" : "sha1").update(`blob ${content.length}\0`);
    return blob.update(content).digest("hex") === id;
  };
}

/** For a laptop, where the user's own files stand for the commit. */
export function inDirectory(root: string): IsCommitted {
  return (path, content) => {
    const file = join(root, path);
    const found = statOf(file);
    if (found?.isSymbolicLink()) return readlinkSync(file, "buffer").equals(content);
    return found?.isFile() === true && Number(found.size) === content.length && readFileSync(file).equals(content);
  };
}

export function isBelow(directory: string, path: string): boolean {
  return `${path}/`.startsWith(`${directory}/`);
}

interface Original {
  kind: Entry["kind"];
  mode: number;
  /** The SHA-256 of a lock file, which Terragrunt writes again unchanged. */
  content?: string;
  /** Where it can still be read. Undefined once it has been written, moved or deleted. */
  intact: { at: string; bytes: number } | undefined;
}

function statOf(path: string): BigIntStats | undefined {
  try {
    return lstatSync(path, { bigint: true });
  } catch {
    return undefined;
  }
}

/** For what no snapshot has. A program can set a file's mtime back, but not its ctime. */
function olderThan(time: number, at: string): Original | undefined {
  const found = statOf(at);
  const kind = found?.isDirectory() ? "directory" : found?.isFile() ? "file" : found?.isSymbolicLink() ? "link" : null;
  if (found === undefined || kind === null || (kind !== "directory" && found.ctimeMs > time)) return undefined;
  return { kind, mode: Number(found.mode), intact: { at, bytes: Number(found.size) } };
}

/**
 * A run's files before any of the repository's programs ran, and what was then downloaded for it. It keeps no contents:
 * a file is its own record for as long as its stamp lasts, and git's hash is afterwards. Paths are absolute.
 */
export class Baseline {
  /** Whoever writes the checkout sets it. */
  isCommitted: IsCommitted = () => false;
  checkedOut: Snapshot = new Map();
  /** The checkout, with no link in its path. */
  tree = "";
  /** The text of the stack's lock file. */
  lock: string | null = null;
  readonly downloaded = new Map<string, Entry>();
  /** Why some of the downloads could not be listed. */
  readonly problems: Problem[] = [];
  readonly #directory: RunDirectory;
  /** The run's directory, with no link in its path. */
  #root = "";
  #takenAt = 0;
  readonly #downloads: { place: string; at: number }[] = [];
  #children: Map<string, Set<string>> | undefined;

  constructor(directory: RunDirectory) {
    this.#directory = directory;
  }

  /** Once the sandbox's user has the files, which changes their stamps, and before the first command. */
  async take(stackPath: string): Promise<void> {
    const { paths } = this.#directory;
    this.#root = realpathSync.native(paths.root);
    this.tree = this.pathOf(relative(paths.root, paths.tree));
    this.checkedOut = await takeSnapshot(paths);
    this.lock = await readLock(this.tree, join(this.tree, stackPath));
    this.#takenAt = Date.now();
  }

  /** Adds what has joined the checkout since, outside the stack's directory. */
  async extend(stackPath: string): Promise<void> {
    this.checkedOut = await extendSnapshot(this.checkedOut, this.#directory.paths, stackPath);
    this.#takenAt = Date.now();
    this.#children = undefined;
  }

  /** Takes for downloaded what lies in `place` and has not been written since `at`. */
  async addDownloads(place: string, at: number): Promise<void> {
    const parent = dirname(place);
    if (!isBelow(this.tree, parent) || !statOf(place) || realpathSync.native(parent) !== parent) return;
    const found = await laterSnapshot(this.#directory.paths, this.checkedOut, { only: [this.nameOf(place)] });
    if (!found.ok) this.problems.push(...found.problems);
    for (const [name, entry] of found.ok ? found.value : []) {
      if (entry.kind === "directory" || entry.changedAt <= at) this.downloaded.set(name, entry);
    }
    this.#downloads.push({ place, at });
    this.#children = undefined;
  }

  /** The path as snapshots have it. */
  nameOf(path: string): string {
    return relative(this.#root, path);
  }

  pathOf(name: string): string {
    return join(this.#root, name);
  }

  /** A path that the run wrote down, as the worker finds it. */
  fromRun(path: string): string {
    return onDisk(this.#directory.paths, path);
  }

  /** Whether the checkout had something there, at a path with no link in it. */
  checkedOutAt(path: string): boolean {
    const name = this.nameOf(path);
    return this.#sharedAt(path) === undefined
      ? this.checkedOut.has(name) && !this.downloaded.has(name)
      : this.#original(path) !== undefined;
  }

  /** Where the path led then, through the links that there were. Undefined if nowhere, or if one of those has changed. */
  resolve(path: string): string | undefined {
    const partsOf = (text: string): string[] => this.fromRun(text).split("/").toReversed();
    const pending = partsOf(path);
    let [reached, links] = ["/", 0];
    for (let part = pending.pop(); part !== undefined; part = pending.pop()) {
      const next = join(reached, part);
      const found = this.#original(next);
      if (found === undefined) return undefined;
      if (found.kind !== "link") reached = next;
      else if (found.intact === undefined || ++links > MAX_LINKS) return undefined;
      else {
        const target = readlinkSync(found.intact.at);
        if (isAbsolute(target)) reached = "/";
        pending.push(...partsOf(target));
      }
    }
    return reached;
  }

  /** The file that the path led to then. */
  file(path: string): (Original & { path: string }) | undefined {
    const real = this.resolve(path);
    const found = real === undefined ? undefined : this.#original(real);
    return real !== undefined && found?.kind === "file" ? { ...found, path: real } : undefined;
  }

  /** Whether the path led to a file with this content. */
  held(path: string, content: Buffer): boolean {
    const file = this.file(path);
    if (file?.content !== undefined) return file.content === hash("sha256", content);
    if (file?.intact) return file.intact.bytes === content.length && readFileSync(file.intact.at).equals(content);
    return file !== undefined && this.isCommitted(relative(this.tree, file.path), content);
  }

  /** The names that the directory had. */
  namesIn(path: string): string[] {
    const real = this.resolve(path);
    const found = real === undefined ? undefined : this.#original(real);
    if (real === undefined || found?.kind !== "directory") return [];
    if (found.intact !== undefined) return readdirSync(found.intact.at);
    if (this.#children === undefined) {
      this.#children = new Map();
      for (const name of [...this.checkedOut.keys(), ...this.downloaded.keys()]) {
        this.#children.set(dirname(name), (this.#children.get(dirname(name)) ?? new Set<string>()).add(basename(name)));
      }
    }
    return [...(this.#children.get(this.nameOf(real)) ?? [])];
  }

  /** For what the run reads from a shared checkout, and so cannot write. */
  #sharedAt(path: string): string | undefined {
    const { paths, sharing } = this.#directory;
    if (sharing === undefined || !isBelow(this.tree, path)) return undefined;
    const isOwn = isBelow(sharing.own, join(paths.root, this.nameOf(path)));
    return isOwn ? undefined : join(sharing.borrowed.path, relative(this.tree, path));
  }

  #original(path: string): Original | undefined {
    if (!path.startsWith(`${this.#root}/`)) return olderThan(this.#takenAt, path);
    const [name, shared] = [path.slice(this.#root.length + 1), this.#sharedAt(path)];
    if (shared !== undefined) return olderThan(Infinity, shared);
    const entry = this.downloaded.get(name) ?? this.checkedOut.get(name);
    if (entry?.kind === "directory") return { ...entry, intact: undefined };
    if (entry !== undefined) {
      const found = statOf(path);
      return {
        ...entry,
        intact: found && stampOf(found) === entry.stamp ? { at: path, bytes: entry.bytes } : undefined,
      };
    }
    const download = this.#downloads.findLast(({ place }) => isBelow(place, path));
    if (this.#downloads.some(({ place }) => isBelow(path, place))) {
      return { kind: "directory", mode: 0, intact: undefined };
    }
    return isLeftOut(name, "file", this.nameOf(this.tree)) ? olderThan(download?.at ?? this.#takenAt, path) : undefined;
  }
}
