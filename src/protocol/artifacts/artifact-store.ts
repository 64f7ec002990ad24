import { text } from "node:stream/consumers";
import type { Redis } from "ioredis";
import type { Environment } from "../../config/environment/environment.ts";
import type { Storage } from "../../config/operator/operator.ts";
import { type BlobName, type Blobs, type PutOptions, StorageFault } from "./blobs.ts";
import { RedisBlobs } from "./redis-blobs.ts";
import type { S3Blobs } from "./s3-blobs.ts";
import { describeBucket } from "./s3-settings.ts";

const STORED_ELSEWHERE = "StoredElsewhere";

export function isStoredElsewhere(error: unknown): boolean {
  return error instanceof StorageFault && error.code === STORED_ELSEWHERE;
}

const NOTE_FORMAT = "1 ";

/**
 * The store that the operator chose, with Redis behind it for what was stored before a switch. Each write to a
 * bucket is noted in Redis, which all processes share, so that one with other settings can say so.
 */
export class ArtifactStore implements Blobs {
  readonly location: string;
  readonly #redis: Blobs;
  readonly #notes: Blobs;
  readonly #openBucket: (() => Promise<S3Blobs>) | undefined;
  #opened: Promise<S3Blobs> | undefined;

  constructor(redis: Redis, storage: Storage, environment: Environment) {
    this.#redis = new RedisBlobs(redis, "planlock");
    this.#notes = new RedisBlobs(redis, "planlock:stored-in");
    this.location = storage.kind === "redis" ? "Redis" : describeBucket(storage, environment);
    if (storage.kind === "s3") {
      this.#openBucket = async () => new (await import("./s3-blobs.ts")).S3Blobs(storage, environment);
    }
  }

  /** Undefined when all is in Redis. */
  async bucket(): Promise<S3Blobs | undefined> {
    return (this.#opened ??= this.#openBucket?.());
  }

  async put(name: BlobName, content: Buffer | AsyncIterable<Buffer>, options: PutOptions): Promise<void> {
    const bucket = await this.bucket();
    if (bucket === undefined) return this.#redis.put(name, content, options);
    if (options.unlessPresent && (await this.#redis.get(name)) !== undefined) return;
    await bucket.put(name, content, options);
    await this.#notes.put(name, Buffer.from(NOTE_FORMAT + this.location), options);
  }

  async get(name: BlobName, signal?: AbortSignal): Promise<AsyncIterable<Buffer> | undefined> {
    const found = (await (await this.bucket())?.get(name, signal)) ?? (await this.#redis.get(name));
    if (found !== undefined) return found;
    const note = await this.#notes.get(name);
    const writtenTo = note && (await text(note)).replace(NOTE_FORMAT, "");
    if (writtenTo === undefined || writtenTo === this.location) return undefined;
    throw new StorageFault(
      STORED_ELSEWHERE,
      `The ${name.kind} of run ${name.id} was stored in ${writtenTo}, and is not in ${this.location}, where this ` +
        "process looks. Give every server and worker the same `storage` and the same S3 endpoint.",
    );
  }

  /** If the bucket fails to delete them now, pruning does so later. */
  async remove(names: readonly BlobName[]): Promise<void> {
    await Promise.all([this.#redis.remove(names), this.#notes.remove(names)]);
    await (await this.bucket())?.remove(names).catch(() => undefined);
  }

  async close(): Promise<void> {
    (await this.#opened)?.close();
  }
}
