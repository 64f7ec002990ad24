import { lstatSync, readdirSync, unlinkSync } from "node:fs";
import { readdir, rmdir, unlink } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { yieldToEventLoop } from "../../src/discovery/pacing.ts";
import { unlessMissing } from "../faults.ts";

/**
 * Makes half the system calls of `fs.rm`, since a listing gives each entry's type. Blocking calls are faster than the
 * thread pool, but `rmdir` may wait for the disk, which would hold up every other run.
 */
async function removeDirectory(directory: string): Promise<void> {
  for (const entry of readdirSync(directory, { withFileTypes: true })) {
    await yieldToEventLoop();
    if (entry.isDirectory()) await removeDirectory(`${directory}/${entry.name}`);
    else unlinkSync(`${directory}/${entry.name}`);
  }
  await rmdir(directory);
}

async function remove(path: string, isDirectory: boolean): Promise<void> {
  if (!isDirectory) return unlessMissing(unlink(path));
  // Unlike Node, these reach below the longest path. Whatever stayed would outlast its run's disk limit.
  await removeDirectory(path).catch(async () => {
    await execa("chmod", ["-R", "u+rwx", path], { reject: false });
    await execa("rm", ["-rf", path]);
  });
}

/** Removes whatever is at `path`, whichever modes a run gave it. No link is followed. */
export async function removeAll(path: string): Promise<void> {
  const found = lstatSync(path, { throwIfNoEntry: false });
  if (found !== undefined) await remove(path, found.isDirectory());
}

/** Removes all that is in a directory, except the path `spared`. */
export async function empty(directory: string, spared: string): Promise<void> {
  const entries = await readdir(directory, { withFileTypes: true });
  const doomed = entries.filter(({ name }) => join(directory, name) !== spared);
  await Promise.all(doomed.map((entry) => remove(join(directory, entry.name), entry.isDirectory())));
}
