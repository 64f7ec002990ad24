import { createHash } from "node:crypto";
import { z } from "zod";
import type { BlobKind, BlobName } from "../../protocol/artifacts/blobs.ts";
import type { Content } from "../../protocol/artifacts/pieces.ts";
import { DatabaseBlobs } from "../blobs/database-blobs.ts";
import { CHUNK_BYTES } from "../blobs/uploads.ts";
import { eachText, type Copy, type Reader } from "./copy.ts";
import type { OldKey } from "./redis-keys.ts";
import { unreadable } from "./refusals.ts";

/** Blobs are copied as they were sealed. They go to the database whatever `storage` says, as it is looked in too. */

const Kind = z.enum(["bundle", "diff", "log", "evidence-log", "errored-state"] satisfies BlobKind[]);
/** Its key is followed by a blob's kind and id, and its value says which bucket the blob went to. */
const NOTE = "stored-in";

export function blobNameOf(key: OldKey): BlobName {
  const [kind, id] = key.kind === NOTE ? key.name.split(":") : [key.kind, key.name];
  const known = Kind.safeParse(kind).data;
  if (known === undefined || !id) throw unreadable(key.key, "It names no bundle, diff, log or state.");
  return { kind: known, id };
}

function ttlOf({ expiresAt }: OldKey): { ttlMs: number | null } {
  return { ttlMs: expiresAt === null ? null : expiresAt - Date.now() };
}

async function digestOf(content: Content): Promise<string> {
  const hash = createHash("sha256");
  for await (const bytes of Buffer.isBuffer(content) ? [content] : content) hash.update(bytes);
  return hash.digest("hex");
}

async function* inChunks({ redis, key }: OldKey, bytes: number): AsyncIterable<Buffer> {
  for (let start = 0; start < bytes; start += CHUNK_BYTES) {
    const chunk = await redis.getrangeBuffer(key, start, start + CHUNK_BYTES - 1);
    if (chunk.length !== Math.min(CHUNK_BYTES, bytes - start)) throw new Error("It changed while it was being read.");
    yield chunk;
  }
}

function blobCopy(key: OldKey, content: () => Content): Pick<Copy, "isStored" | "store"> {
  const name = blobNameOf(key);
  return {
    async isStored(database) {
      const found = await new DatabaseBlobs(database).get(name);
      return found?.kind === "stored" && (await digestOf(found.content)) === (await digestOf(content()));
    },
    store: (database) => new DatabaseBlobs(database).put(name, content(), ttlOf(key)),
  };
}

const blobs: Reader = {
  type: "string",
  isOpaque: true,
  async *copies(key) {
    const bytes = await key.redis.strlen(key.key);
    if (bytes > CHUNK_BYTES) return yield { bytes: 0, streams: true, ...blobCopy(key, () => inChunks(key, bytes)) };
    const whole = await key.redis.getBuffer(key.key);
    if (whole !== null) yield { bytes, ...blobCopy(key, () => whole) };
  },
};

/** Where Redis has both a blob and a note of one name, the database keeps the blob. */
const notes = eachText((key, text) => {
  const [name, location] = [blobNameOf(key), text.replace(/^1 /, "")];
  return {
    bytes: text.length,
    async isStored(database) {
      const found = await new DatabaseBlobs(database).get(name);
      return found?.kind === "stored" || found?.location === location;
    },
    store: (database) => new DatabaseBlobs(database).note(name, location, ttlOf(key)),
  };
});

export const BLOBS = new Map<string, Reader>([
  ...Kind.options.map((kind): [string, Reader] => [kind, blobs]),
  [NOTE, notes],
]);

/** After `planlock:`, the keys that a run's worker may write. */
export function blobKeysOf(runId: string): string[] {
  return Kind.options.flatMap((kind) => [`${kind}:${runId}`, `${NOTE}:${kind}:${runId}`]);
}
