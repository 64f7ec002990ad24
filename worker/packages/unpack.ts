import { appendFileSync, chmodSync, writeFileSync } from "node:fs";
import { chmod, constants, copyFile, mkdir, symlink } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import type { ReadEntry } from "tar";
import { readArchive } from "./archive.ts";
import type { PackageLimits } from "./limits.ts";
import type { Placement } from "./placement.ts";

/** Everything is created anew and links come last, so nothing is replaced, and nothing is written through one. */
export async function unpack(
  archive: Buffer,
  placement: Placement,
  tree: string,
  limits: PackageLimits,
  signal: AbortSignal,
): Promise<void> {
  const files = new Map<number, { path: string; mode: number }>();
  const copies: [from: string, to: string][] = [];
  for (const [name, member] of placement) {
    const path = join(tree, name);
    if (member.kind === "directory") await mkdir(path).then(() => chmod(path, 0o755));
    if (member.kind !== "file") continue;
    const first = files.get(member.index);
    if (first === undefined) files.set(member.index, { path, mode: member.executable ? 0o755 : 0o644 });
    else copies.push([first.path, path]);
  }

  // Synchronous, a chunk at a time: the parser does not wait for a slow reader.
  const visit = (entry: ReadEntry, index: number): void => {
    const file = files.get(index);
    if (file === undefined) return;
    writeFileSync(file.path, "", { flag: "wx" });
    chmodSync(file.path, file.mode);
    entry.on("data", (chunk) => appendFileSync(file.path, chunk));
  };
  await readArchive(archive, limits, visit, signal);
  for (const [from, to] of copies) await copyFile(from, to, constants.COPYFILE_EXCL);
  for (const [name, member] of placement) {
    const path = join(tree, name);
    if (member.kind === "link") await symlink(relative(dirname(path), join(tree, member.target)) || ".", path);
  }
}
