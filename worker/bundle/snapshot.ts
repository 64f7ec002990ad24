import { hash } from "node:crypto";
import { type BigIntStats, lstatSync, opendirSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { yieldToEventLoop } from "../../src/discovery/pacing.ts";
import { LOCK_FILE, MAX_LOCK_FILE_BYTES } from "../../src/discovery/settings/lock-file.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";
import { readPlainFile } from "../run-directory/untrusted.ts";

export interface Entry {
  kind: "file" | "directory" | "link";
  /** Differs after any write, and after a `chown`: a program can set a file's mtime back, but not its ctime. */
  stamp: string;
  /** For a lock file, a hash of its text, by which alone it counts as changed. */
  content?: string;
  bytes: number;
  mode: number;
  modified: Date;
  /** Its ctime, in whole milliseconds. */
  changedAt: number;
  owner: number;
  inode: string;
  /** How many names the inode has, here or anywhere else. */
  names: number;
}

/** By path from the run directory, parents first. */
export type Snapshot = ReadonlyMap<string, Entry>;

export class TooManyEntries extends Error {}

/** Git's records hold addresses and credentials. The others are where the binary looks for plugins. */
const LEFT_OUT_DIRECTORY =
  /(^|\/)(\.git|\.?terraform\.d|\.terraform\/(providers|plugins|plugin_path|environment|terraform\.tfstate))(\/|$)/i;
const LEFT_OUT_FILE = /^(terraform-(provider|provisioner)-.*|\.(terraform|tofu)rc|(terraform|tofu)\.rc|.*\.tfrc)$/is;
/** Terragrunt's store and providers, and the run's own directory as it sees it. */
const LEFT_OUT_PLACE = /^(home\/\.cache\/terragrunt|slash-tmp\/planlock-[0-9a-f]{12})(\/|$)/i;

/** What a bundle neither adds, changes nor removes. `tree` is the checkout, which may have any name. */
export function isLeftOut(path: string, kind: Entry["kind"], tree: string): boolean {
  const own = `${path}/`.startsWith(`${tree}/`) ? path.slice(tree.length) : path;
  if (LEFT_OUT_PLACE.test(path) || LEFT_OUT_DIRECTORY.test(own)) return true;
  return kind !== "directory" && LEFT_OUT_FILE.test(basename(own));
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
    changedAt: Number(found.ctimeMs),
    owner: Number(found.uid),
    inode: `${found.dev}:${found.ino}`,
    names: Number(found.nlink),
  };
}

/** Terragrunt writes a unit's lock file again after each `init`, which changes nothing. */
async function byContent(path: string, entry: Entry): Promise<Entry> {
  const content = await readPlainFile(path, MAX_LOCK_FILE_BYTES);
  return content === undefined ? entry : { ...entry, content: hash("sha256", content) };
}

export interface SnapshotOptions {
  maxEntries?: number;
  /** What to take of the hidden names in `HOME`, by their paths from the run directory. */
  named?: readonly string[];
  /** Also what a bundle leaves out. */
  everything?: boolean;
  /** These places alone, by their paths from the run directory. */
  only?: readonly string[];
}

/**
 * Everything that a bundle may carry: the plan file, and each directory that a run can write but for its providers. No
 * symlink is followed. Its calls are synchronous, which is faster than the thread pool.
 */
export async function takeSnapshot(
  paths: RunPaths,
  { maxEntries = Infinity, named = [], everything = false, only }: SnapshotOptions = {},
): Promise<Snapshot> {
  const entries = new Map<string, Entry>();
  const hasData = lstatSync(paths.data, { throwIfNoEntry: false })?.isDirectory() ?? false;
  const { plan, work, home, temporary, slashTmp, modules } = paths;
  const places = [plan, work, home, temporary, slashTmp, ...(hasData ? [modules] : [])];
  const pending = [...named, ...(only ?? places.map((path) => relative(paths.root, path)))];
  const tree = relative(paths.root, paths.tree);
  let seen = 0;
  for (let name = pending.pop(); name !== undefined; name = pending.pop()) {
    await yieldToEventLoop();
    const path = `${paths.root}/${name}`;
    const found = lstatSync(path, { bigint: true, throwIfNoEntry: false });
    const entry = found && entryOf(found);
    if (entry === undefined || (!everything && isLeftOut(name, entry.kind, tree))) continue;
    entries.set(name, name.endsWith(`/${LOCK_FILE}`) ? await byContent(path, entry) : entry);
    if (entry.kind !== "directory") continue;
    const directory = opendirSync(path);
    try {
      for (let child = directory.readSync(); child !== null; child = directory.readSync()) {
        if (++seen > maxEntries) throw new TooManyEntries();
        if (everything || path !== home || !child.name.startsWith(".")) pending.push(`${name}/${child.name}`);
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
