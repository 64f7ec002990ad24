import { createHash } from "node:crypto";
import { type BigIntStats, lstatSync, opendirSync } from "node:fs";
import { join, relative } from "node:path";
import { breathe } from "../pacing.ts";
import { LOCK_FILE, MAX_LOCK_FILE_BYTES } from "./lock-file.ts";
import type { RunPaths } from "./run-paths.ts";
import { readPlainFile } from "./untrusted.ts";

export interface Entry {
  kind: "file" | "directory" | "link";
  /** Differs after any write, and after a `chown`: a program can set a file's mtime back, but not its ctime. */
  stamp: string;
  /** For a lock file, a hash of its text, by which alone it counts as changed. */
  content?: string;
  bytes: number;
  mode: number;
  modified: Date;
  owner: number;
  inode: string;
  /** How many names the inode has, here or anywhere else. */
  names: number;
}

/** By path from the run directory, parents first. */
export type Snapshot = ReadonlyMap<string, Entry>;

export class TooManyEntries extends Error {}

/** Git's records hold addresses and credentials. The others are where the binary looks for plugins. */
const LEFT_OUT_DIRECTORY = /^(\.git|\.terraform|terraform\.d|\.terraform\.d)$/i;
const LEFT_OUT_FILE = /^(terraform-(provider|provisioner)-.*|\.(terraform|tofu)rc|(terraform|tofu)\.rc|.*\.tfrc)$/is;

/** What a bundle neither adds, changes nor removes, wherever it lies. */
export function isLeftOut(path: string, kind: Entry["kind"]): boolean {
  const parts = path.split("/");
  if (parts.some((part) => LEFT_OUT_DIRECTORY.test(part))) return true;
  return kind !== "directory" && LEFT_OUT_FILE.test(parts.at(-1) ?? "");
}

export function isUnchanged(entry: Entry, other: Entry | undefined): boolean {
  return entry.content === undefined ? entry.stamp === other?.stamp : entry.content === other?.content;
}

export function stampOf(found: BigIntStats): string {
  return [found.dev, found.ino, found.mode, found.size, found.mtimeNs, found.ctimeNs].join();
}

/** Undefined for a FIFO, a socket or a device, which is never opened. */
function entryOf(found: BigIntStats): Entry | undefined {
  const kind = found.isDirectory() ? "directory" : found.isFile() ? "file" : found.isSymbolicLink() ? "link" : null;
  if (kind === null) return undefined;
  return {
    kind,
    stamp: kind === "directory" ? kind : stampOf(found),
    bytes: kind === "file" ? Number(found.size) : 0,
    mode: Number(found.mode),
    modified: found.mtime,
    owner: Number(found.uid),
    inode: `${found.dev}:${found.ino}`,
    names: Number(found.nlink),
  };
}

/** Terragrunt writes a unit's lock file again after each `init`, which changes nothing. */
async function byContent(path: string, entry: Entry): Promise<Entry> {
  const content = await readPlainFile(path, MAX_LOCK_FILE_BYTES);
  return content === undefined ? entry : { ...entry, content: createHash("sha256").update(content).digest("hex") };
}

/**
 * Everything that a bundle may carry: the plan file, the tree and the modules. The run's providers and CLI config
 * lie outside all three. No symlink is followed. Its calls block, since the thread pool costs more than they do.
 */
export async function takeSnapshot(paths: RunPaths, maxEntries = Infinity): Promise<Snapshot> {
  const entries = new Map<string, Entry>();
  const hasData = lstatSync(paths.data, { throwIfNoEntry: false })?.isDirectory() ?? false;
  const pending = [paths.plan, paths.tree, ...(hasData ? [paths.modules] : [])].map((path) =>
    relative(paths.root, path),
  );
  let seen = 0;
  for (let name = pending.pop(); name !== undefined; name = pending.pop()) {
    await breathe();
    const path = `${paths.root}/${name}`;
    const found = lstatSync(path, { bigint: true, throwIfNoEntry: false });
    const entry = found && entryOf(found);
    if (entry === undefined || isLeftOut(name, entry.kind)) continue;
    entries.set(name, name.endsWith(`/${LOCK_FILE}`) ? await byContent(path, entry) : entry);
    if (entry.kind !== "directory") continue;
    const directory = opendirSync(path);
    try {
      for (let child = directory.readSync(); child !== null; child = directory.readSync()) {
        if (++seen > maxEntries) throw new TooManyEntries();
        pending.push(`${name}/${child.name}`);
      }
    } finally {
      directory.closeSync();
    }
  }
  return entries;
}

/** Adds what has joined the tree since, outside the stack's directory. */
export async function extendSnapshot(before: Snapshot, paths: RunPaths, stackPath: string): Promise<Snapshot> {
  const tree = `${relative(paths.root, paths.tree)}/`;
  const own = join(tree, stackPath, "/");
  const joined = [...(await takeSnapshot(paths))].filter(([name]) => name.startsWith(tree) && !name.startsWith(own));
  return new Map([...joined, ...before]);
}
