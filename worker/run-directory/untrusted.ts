import { chmodSync, existsSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { constants, open } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { errorCode } from "../faults.ts";
import { isWithin } from "./run-paths.ts";

/*
 * How Planlock touches what a checkout or a run's code left. Looking first and acting afterwards is safe because no
 * process of the run is alive in between.
 */

const NOT_THERE = new Set(["ENOENT", "ENOTDIR", "ELOOP", "ENAMETOOLONG", "ENXIO"]);

/** It blocks, since the thread pool costs more than the call. Undefined when the path leads nowhere. */
export function realOrNothing(path: string): string | undefined {
  try {
    return existsSync(path) ? realpathSync.native(path) : undefined;
  } catch {
    return undefined;
  }
}

/** The real path of a file or directory under `root`. One that leads outside is as missing as one that leads nowhere. */
export function resolveInside(root: string, path: string, kind: "file" | "directory"): string | undefined {
  const real = realOrNothing(path);
  // A run can put a link in the place of its checkout, though not of the directory above.
  if (real === undefined || !isWithin(join(realpathSync.native(dirname(root)), basename(root)), real)) return undefined;
  const found = statSync(real);
  return (kind === "file" ? found.isFile() : found.isDirectory()) ? real : undefined;
}

/** Undefined for a link, a FIFO, a device, or a file of more than `maxBytes`. */
export async function readPlainFile(path: string, maxBytes: number): Promise<Buffer | undefined> {
  const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK).catch(
    (error: unknown) => {
      if (NOT_THERE.has(errorCode(error) ?? "")) return undefined;
      throw error;
    },
  );
  try {
    const found = await file?.stat();
    return found?.isFile() && found.size <= maxBytes ? await file?.readFile() : undefined;
  } finally {
    await file?.close();
  }
}

export async function readInside(root: string, path: string, maxBytes: number): Promise<string | undefined> {
  const real = resolveInside(root, path, "file");
  return real === undefined ? undefined : (await readPlainFile(real, maxBytes))?.toString();
}

/** A new file that the run's user can read whatever the worker's umask. The run's directory keeps others out. */
export function writeForRun(path: string, text: string): void {
  writeFileSync(path, text, { flag: "wx" });
  chmodSync(path, 0o644);
}
