import { createHash, randomBytes } from "node:crypto";
import { open, unlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Rereadable } from "./seal.ts";

const CHUNK_BYTES = 256 * 1024;

export interface ScratchFile extends Rereadable {
  /** SHA-256, in hex. */
  readonly digest: string;
  close(): Promise<void>;
}

/**
 * Keeps sealed bytes on disk. The file loses its name before its first byte, so no run can reach it, what was
 * verified cannot change, and a crash leaves nothing. Undefined as soon as `content` passes `maxBytes`.
 */
export async function writeScratchFile(
  content: AsyncIterable<Buffer>,
  maxBytes: number,
  signal?: AbortSignal,
): Promise<ScratchFile | undefined> {
  const path = join(tmpdir(), `planlock-scratch-${randomBytes(12).toString("hex")}`);
  const file = await open(path, "wx+", 0o600);
  const hash = createHash("sha256");
  let bytes = 0;
  let kept = false;
  try {
    await unlink(path);
    for await (const chunk of content) {
      signal?.throwIfAborted();
      bytes += chunk.length;
      if (bytes > maxBytes) return undefined;
      hash.update(chunk);
      await writeFile(file, chunk);
    }
    kept = true;
  } finally {
    if (!kept) await file.close();
  }

  async function* read(start = 0, end = bytes): AsyncIterable<Buffer> {
    for (let position = start; position < end;) {
      const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - position));
      const { bytesRead } = await file.read(chunk, 0, chunk.length, position);
      if (bytesRead === 0) throw new Error("A temporary file was cut short.");
      position += bytesRead;
      yield chunk.subarray(0, bytesRead);
    }
  }
  return { bytes, digest: hash.digest("hex"), read, close: () => file.close() };
}
