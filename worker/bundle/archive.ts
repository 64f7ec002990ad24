import { closeSync, fstatSync, openSync, readlinkSync, readSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { Header, Pax } from "tar";
import { yieldToEventLoop } from "../../src/discovery/pacing.ts";
import { NO_LINK_OR_WAIT } from "../run-directory/untrusted.ts";
import type { Contents } from "./contents.ts";
import { type Entry, stampOf } from "./snapshot.ts";

const BLOCK_BYTES = 512;
const CHUNK_BYTES = 256 * 1024;

function changedMeanwhile(): Error {
  return new Error("A file changed while the plan was being stored. Did the plan leave a process running?");
}

function headerOf(path: string, entry: Entry): Buffer {
  const isFile = entry.kind === "file";
  const block = Buffer.alloc(BLOCK_BYTES);
  // No owner, and no setuid, setgid or sticky bit.
  const mode = (entry.mode & 0o777) | (isFile ? 0 : 0o700);
  const mtime = entry.modified.getTime() > 0 ? entry.modified : new Date(0);
  new Header({ path: "entry", type: isFile ? "File" : "Directory", size: entry.bytes, mode, mtime }).encode(block);
  return Buffer.concat([new Pax({ path }).encode(), block]);
}

/** Only the very file that the snapshot saw, and only if no symlink led to it, whatever has been swapped since. */
async function* contentOf(path: string, entry: Entry): AsyncIterable<Buffer> {
  const file = openSync(path, NO_LINK_OR_WAIT);
  try {
    const opened = process.platform === "linux" ? readlinkSync(`/proc/self/fd/${file}`) : realpathSync.native(path);
    if (opened !== path || stampOf(fstatSync(file, { bigint: true })) !== entry.stamp) throw changedMeanwhile();
    for (let left = entry.bytes; left > 0;) {
      await yieldToEventLoop();
      const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, left));
      const bytesRead = readSync(file, buffer);
      if (bytesRead === 0) throw changedMeanwhile();
      left -= bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    closeSync(file);
  }
}

/**
 * A tar of plain files and directories; each name of a hard link becomes a file of its own. The library's packer
 * is not used, since it opens files by path, after it has looked at them.
 */
export async function* archive(root: string, entries: Contents["changed"]): AsyncIterable<Buffer> {
  for (const [path, entry] of entries) {
    yield headerOf(path, entry);
    if (entry.kind !== "file") continue;
    yield* contentOf(join(root, path), entry);
    yield Buffer.alloc((BLOCK_BYTES - (entry.bytes % BLOCK_BYTES)) % BLOCK_BYTES);
  }
  yield Buffer.alloc(2 * BLOCK_BYTES);
}
