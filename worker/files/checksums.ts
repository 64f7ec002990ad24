import { createHash } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";

/** In hex. */
export async function sha256OfStream(content: AsyncIterable<Buffer>): Promise<string> {
  const hash = createHash("sha256");
  await pipeline(content, hash);
  return hash.digest("hex");
}

export function sha256OfFile(file: string): Promise<string> {
  return sha256OfStream(createReadStream(file, { highWaterMark: 2 ** 20 }));
}

/** Writes a new file, and gives the SHA-256 of what it wrote. */
export async function saveWithSha256(content: AsyncIterable<Buffer>, file: string): Promise<string> {
  const hash = createHash("sha256");
  async function* hashed(): AsyncIterable<Buffer> {
    for await (const chunk of content) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await pipeline(hashed, createWriteStream(file, { flags: "wx", mode: 0o600 }));
  return hash.digest("hex");
}
