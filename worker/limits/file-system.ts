import { type Stats, statfsSync } from "node:fs";
import { quietly } from "../engines/processes.ts";

const TMPFS_MAGIC = 0x01021994;
/** What an empty file counts as, so that the limit on bytes also limits inodes. */
const SMALLEST_FILE_BYTES = 4096;

/** The bytes that some files take. Those in a tmpfs are memory. */
export interface FileUsage {
  disk: number;
  memory: number;
}

export interface FileSystem {
  /** By everyone. It grows by at least what `bytesOf` gives for a new file. */
  taken: number;
  free: number;
  isMemory: boolean;
}

/** Blocks rather than length, since a file can be sparse, or reserve room beyond its end. */
export function bytesOf({ blocks }: Stats): number {
  return Math.max(blocks * 512, SMALLEST_FILE_BYTES);
}

/** One system call, however many files there are. */
export function fileSystemOf(path: string): FileSystem {
  const found = quietly(() => statfsSync(path));
  if (found === undefined) return { taken: 0, free: Infinity, isMemory: false };
  const { type, bsize, blocks, bfree, bavail, files, ffree } = found;
  return {
    taken: (blocks - bfree) * bsize + (files - ffree) * SMALLEST_FILE_BYTES,
    // A file system with no fixed size, or no fixed number of inodes, reports none.
    free: Math.min(blocks > 0 ? bavail * bsize : Infinity, files > 0 ? ffree * SMALLEST_FILE_BYTES : Infinity),
    isMemory: type === TMPFS_MAGIC,
  };
}
