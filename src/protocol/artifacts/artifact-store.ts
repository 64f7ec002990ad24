import { Readable } from "node:stream";
import type { Redis } from "ioredis";
import type { Environment } from "../../config/environment/environment.ts";
import type { Storage } from "../../config/operator/operator.ts";
import { type BlobName, type PutOptions, StorageFault } from "./blobs.ts";
import type { S3Blobs } from "./s3-blobs.ts";
import { describeBucket } from "./s3-settings.ts";

const STORED_ELSEWHERE = "StoredElsewhere";

export function isStoredElsewhere(error: unknown): boolean {
  return error instanceof StorageFault && error.code === STORED_ELSEWHERE;
}

const NOTE_FORMAT = "1 ";
const blobKey = ({ kind, id }: BlobName): string => `planlock:${kind}:${id}`;
const noteKey = ({ kind, id }: BlobName): string => `planlock:stored-in:${kind}:${id}`;

/**
 * The store that the operator chose, with Redis behind it for what was stored before a switch. A blob appears whole
 * or not at all. Each write to a bucket is noted in Redis, so that a process with other settings can say so.
 */
export class ArtifactStore {
  readonly location: string;
  readonly #redis: Redis;
  readonly #openBucket: (() => Promise<S3Blobs>) | undefined;
  #opened: Promise<S3Blobs> | undefined;

  constructor(redis: Redis, storage: Storage, environment: Environment) {
    this.#redis = redis;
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
    if (bucket === undefined) return this.#putInRedis(blobKey(name), content, options);
    if (options.unlessPresent && (await this.#redis.getBuffer(blobKey(name))) !== null) return;
    await bucket.put(name, content, options);
    await this.#putInRedis(noteKey(name), Buffer.from(NOTE_FORMAT + this.location), options);
  }

  async get(name: BlobName, signal?: AbortSignal): Promise<AsyncIterable<Buffer> | undefined> {
    const inBucket = await (await this.bucket())?.get(name, signal);
    if (inBucket !== undefined) return inBucket;
    const inRedis = await this.#redis.getBuffer(blobKey(name));
    if (inRedis !== null) return Readable.from([inRedis]);
    const writtenTo = (await this.#redis.get(noteKey(name)))?.replace(NOTE_FORMAT, "");
    if (writtenTo === undefined || writtenTo === this.location) return undefined;
    throw new StorageFault(
      STORED_ELSEWHERE,
      `The ${name.kind} of run ${name.id} was stored in ${writtenTo}, and is not in ${this.location}, where this ` +
        "process looks. Give every server and worker the same `storage` and the same S3 endpoint.",
    );
  }

  /** If the bucket fails to delete them now, pruning does so later. */
  async remove(names: readonly BlobName[]): Promise<void> {
    if (names.length > 0) await this.#redis.unlink([...names.map(blobKey), ...names.map(noteKey)]);
    await (await this.bucket())?.remove(names).catch(() => undefined);
  }

  async close(): Promise<void> {
    (await this.#opened)?.close();
  }

  /** Redis takes and gives a value whole, which is why bundles have a lower cap there. */
  async #putInRedis(key: string, content: Buffer | AsyncIterable<Buffer>, options: PutOptions): Promise<void> {
    const value = Buffer.isBuffer(content) ? content : Buffer.concat(await Readable.from(content).toArray());
    const expiry = options.ttlMs === null ? [] : ["PX", options.ttlMs];
    options.signal?.throwIfAborted();
    await this.#redis.call("set", key, value, ...expiry, ...(options.unlessPresent ? ["NX"] : []));
  }
}
