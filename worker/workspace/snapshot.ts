import { lstat, readdir } from "node:fs/promises";
import { join, relative } from "node:path";
import { unlessMissing } from "../faults.ts";
import type { RunPaths } from "./run-paths.ts";

export interface Entry {
  kind: "file" | "directory" | "link";
  /** Differs after any write: a program can set a file's mtime back, but not its ctime. */
  stamp: string;
  bytes: number;
}

/** By path from the run directory, parents first. */
export type Snapshot = ReadonlyMap<string, Entry>;

/** Everything that a bundle may carry: the plan file, the tree and the modules. Providers lie outside all three. */
export async function takeSnapshot(paths: RunPaths): Promise<Snapshot> {
  const entries = new Map<string, Entry>();

  async function visit(path: string, skipped?: string): Promise<void> {
    const found = await unlessMissing(lstat(path, { bigint: true }));
    if (found === undefined) return;
    const name = relative(paths.root, path);
    if (found.isDirectory()) {
      entries.set(name, { kind: "directory", stamp: "directory", bytes: 0 });
      const children = (await readdir(path)).filter((child) => child !== skipped);
      await Promise.all(children.map((child) => visit(join(path, child), skipped)));
    } else if (found.isFile() || found.isSymbolicLink()) {
      const stamp = [found.ino, found.mode, found.size, found.mtimeNs, found.ctimeNs].join();
      entries.set(name, { kind: found.isFile() ? "file" : "link", stamp, bytes: Number(found.size) });
    }
  }

  await visit(paths.plan);
  await visit(paths.tree);
  // The history of a module that git fetched is large and can hold credentials, and an apply needs none of it.
  await visit(paths.modules, ".git");
  return entries;
}
