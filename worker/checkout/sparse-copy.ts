import { copyFile, lstat, mkdir, readdir, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Entry, isPlainFile } from "../../src/discovery/git/git-objects.ts";
import { unlessMissing } from "../faults.ts";

/** A sparse copy that leaves out fewer files than this is no faster than a whole one. */
export const MIN_SPARED_FILES = 32;

/**
 * The files of a sparse copy: the stack's directory and its variable files, which are all that the worker itself reads
 * of a root module's tree. Undefined when a link could lead it elsewhere, or when little would be spared.
 */
export function sparseFiles(
  entries: ReadonlyMap<string, Entry>,
  stackPath: string,
  varFiles: readonly string[],
): string[] | undefined {
  const prefix = `${stackPath}/`;
  const own = [...entries.keys()].filter((path) => path.startsWith(prefix));
  const files = [...new Set([...own, ...varFiles])];
  const spares = entries.size - files.length >= Math.max(MIN_SPARED_FILES, files.length);
  return own.length > 0 && spares && files.every((path) => isPlainFile(entries.get(path))) ? files : undefined;
}

export async function copySparsely(files: readonly string[], from: string, to: string): Promise<void> {
  for (const directory of new Set(files.map(dirname))) await mkdir(join(to, directory), { recursive: true });
  for (const file of files) await copyFile(join(from, file), join(to, file));
}

/** Moves into a sparse copy what it lacks of a whole one. `own` is the one directory that its run could write. */
export async function completeSparseCopy(whole: string, sparse: string, own: string): Promise<void> {
  for (const name of await readdir(whole)) {
    const [from, to] = [join(whole, name), join(sparse, name)];
    if (to === own) continue;
    const present = await unlessMissing(lstat(to));
    if (present === undefined) await rename(from, to);
    else if (present.isDirectory()) await completeSparseCopy(from, to, own);
  }
}
