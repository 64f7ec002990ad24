import { lstatSync, readdirSync, rmdirSync, unlinkSync } from "node:fs";
import { chmod, readdir, rm, unlink } from "node:fs/promises";
import { join } from "node:path";
import { yieldToEventLoop } from "../../src/discovery/pacing.ts";
import { unlessMissing } from "../faults.ts";

/**
 * Makes half the system calls of `fs.rm`, since a listing gives each entry's type. They are synchronous, which is
 * faster than the thread pool.
 */
async function removeDirectory(directory: string): Promise<void> {
  for (const entry of readdirSync(directory, { withFileTypes: true })) {
    await yieldToEventLoop();
    if (entry.isDirectory()) await removeDirectory(`${directory}/${entry.name}`);
    else unlinkSync(`${directory}/${entry.name}`);
  }
  rmdirSync(directory);
}

async function makeRemovable(directory: string): Promise<void> {
  await chmod(directory, 0o700);
  for (const entry of await readdir(directory, { withFileTypes: true })) {
    if (entry.isDirectory()) await makeRemovable(join(directory, entry.name));
  }
}

async function remove(path: string, isDirectory: boolean): Promise<void> {
  if (!isDirectory) return unlessMissing(unlink(path));
  await removeDirectory(path).catch(async () => {
    await unlessMissing(makeRemovable(path));
    await rm(path, { recursive: true, force: true, maxRetries: 3 });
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
