import { chmodSync, existsSync, mkdirSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { constants, open } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { errorCode } from "../faults.ts";
import { sha256OfStream } from "../files/checksums.ts";
import { isWithin } from "./run-paths.ts";

/*
 * How Planlock touches what a checkout or a run's code left. Looking first and acting afterwards is safe because no
 * process of the run is alive in between.
 */

/** Flags for `open` that follow no link, and do not wait for a FIFO's writer. */
export const NO_LINK_OR_WAIT = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
const NOT_THERE = new Set(["ENOENT", "ENOTDIR", "ELOOP", "ENAMETOOLONG", "ENXIO"]);

/** The real path, or undefined when it leads nowhere. Synchronous, which is faster than the thread pool. */
export function realOrNothing(path: string): string | undefined {
  try {
    return existsSync(path) ? realpathSync.native(path) : undefined;
  } catch {
    return undefined;
  }
}

/** The real path of a file or directory under `root`. Undefined when it is missing or leads outside. */
export function resolveInside(root: string, path: string, kind: "file" | "directory"): string | undefined {
  const real = realOrNothing(path);
  // A run can put a link in the place of its checkout, though not of the directory above.
  if (real === undefined || !isWithin(join(realpathSync.native(dirname(root)), basename(root)), real)) return undefined;
  const found = statSync(real);
  return (kind === "file" ? found.isFile() : found.isDirectory()) ? real : undefined;
}

/** Undefined for a link, a FIFO, a device, or a file of more than `maxBytes`. */
export async function readPlainFile(path: string, maxBytes: number): Promise<Buffer | undefined> {
  const file = await open(path, NO_LINK_OR_WAIT).catch((error: unknown) => {
    if (NOT_THERE.has(errorCode(error) ?? "")) return undefined;
    throw error;
  });
  try {
    const found = await file?.stat();
    return found?.isFile() && found.size <= maxBytes ? await file?.readFile() : undefined;
  } finally {
    await file?.close();
  }
}

/** Undefined for anything but a plain file that can be read. */
export async function digestOf(path: string): Promise<string | undefined> {
  const file = await open(path, NO_LINK_OR_WAIT).catch(() => undefined);
  try {
    if (!file || !(await file.stat()).isFile()) return undefined;
    return await sha256OfStream(file.createReadStream({ autoClose: false }));
  } finally {
    await file?.close();
  }
}

export async function readInside(root: string, path: string, maxBytes: number): Promise<string | undefined> {
  const real = resolveInside(root, path, "file");
  return real === undefined ? undefined : (await readPlainFile(real, maxBytes))?.toString();
}

/** A new file that the run's user can read whatever the worker's umask. The run's directory keeps others out. */
export function writeForRun(path: string, content: string | Buffer): void {
  writeFileSync(path, content, { flag: "wx" });
  chmodSync(path, 0o644);
}

/** The same for a directory, and for those above it that are missing. */
export function makeDirectoryForRun(path: string): void {
  const first = mkdirSync(path, { recursive: true, mode: 0o755 });
  if (first === undefined) return;
  for (let made = path; made.length >= first.length; made = dirname(made)) chmodSync(made, 0o755);
}
