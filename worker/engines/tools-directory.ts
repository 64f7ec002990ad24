import { chmodSync, existsSync, mkdirSync } from "node:fs";
import { chmod, constants, copyFile, link, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Download } from "../downloads/cache.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";

/**
 * A run's own view of what was downloaded for it, which it can read and not write. The cache itself stays closed to
 * runs, and can be pruned under one.
 */

export function toolPaths({ tools, data }: RunPaths): Record<"bin" | "engine" | "bridge" | "relay" | "notes", string> {
  return {
    bin: join(tools, "bin"),
    engine: join(tools, "engine"),
    bridge: join(tools, "bridge"),
    relay: join(tools, "relay.sock"),
    notes: join(data, "engine-notes"),
  };
}

/** Creates a directory that the run's user can enter, whatever the worker's umask. */
export function makeReadable(directory: string): void {
  if (existsSync(directory)) return;
  makeReadable(dirname(directory));
  mkdirSync(directory);
  chmodSync(directory, 0o755);
}

/** Gives the file's path. */
export async function writeAuthorities({ tools }: RunPaths, certificates: string): Promise<string> {
  const file = join(tools, "authorities.pem");
  makeReadable(tools);
  await writeFile(file, certificates);
  await chmod(file, 0o644);
  return file;
}

/** Gives the path of its program. */
export async function linkIntoRun({ directory, files, main }: Download, destination: string): Promise<string> {
  for (const name of files) {
    const [from, to] = [join(directory, name), join(destination, name)];
    makeReadable(dirname(to));
    await link(from, to).catch(() => copyFile(from, to, constants.COPYFILE_FICLONE));
  }
  return join(destination, main);
}
