import { Readable } from "node:stream";
import type { Redis } from "ioredis";
import type { BlobName, Blobs, PutOptions } from "./blobs.ts";

/** Redis takes and gives a value whole, which is why bundles have a lower cap here. */
export class RedisBlobs implements Blobs {
  readonly #redis: Redis;
  readonly #prefix: string;

  constructor(redis: Redis, prefix: string) {
    this.#redis = redis;
    this.#prefix = prefix;
  }

  async put(name: BlobName, content: Buffer | AsyncIterable<Buffer>, options: PutOptions): Promise<void> {
    const value = Buffer.isBuffer(content) ? content : Buffer.concat(await Readable.from(content).toArray());
    const expiry = options.ttlMs === null ? [] : ["PX", options.ttlMs];
    options.signal?.throwIfAborted();
    await this.#redis.call("set", this.#keyOf(name), value, ...expiry, ...(options.unlessPresent ? ["NX"] : []));
  }

  async get(name: BlobName): Promise<AsyncIterable<Buffer> | undefined> {
    const value = await this.#redis.getBuffer(this.#keyOf(name));
    return value === null ? undefined : Readable.from([value]);
  }

  async remove(names: readonly BlobName[]): Promise<void> {
    if (names.length > 0) await this.#redis.unlink(names.map((name) => this.#keyOf(name)));
  }

  #keyOf({ kind, id }: BlobName): string {
    return `${this.#prefix}:${kind}:${id}`;
  }
}
