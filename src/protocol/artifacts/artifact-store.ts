import type { Fixed, SignedUpload } from "./blob-requests.ts";
import { type BlobName, type Blobs, type Download, type PutOptions, StorageFault } from "./blobs.ts";
import type { ChosenStorage } from "./chosen-storage.ts";
import type { Content } from "./pieces.ts";

const STORED_ELSEWHERE = "StoredElsewhere";

export function isStoredElsewhere(error: unknown): boolean {
  return error instanceof StorageFault && error.code === STORED_ELSEWHERE;
}

/**
 * The database, and the bucket if the operator chose one. A write to the bucket leaves a note in the database, in the
 * place of what that held. So bytes in the database are always the latest, whichever way `storage` was switched.
 */
export class ArtifactStore {
  readonly #blobs: Blobs;
  readonly #storage: ChosenStorage;

  constructor(blobs: Blobs, storage: ChosenStorage) {
    this.#blobs = blobs;
    this.#storage = storage;
  }

  async put(name: BlobName, content: Content, options: PutOptions): Promise<void> {
    const bucket = await this.#storage.bucket();
    if (bucket === undefined) return this.#blobs.put(name, content, options);
    await bucket.put(name, content, options);
    await this.#blobs.note(name, this.#storage.location, options);
  }

  /** For a worker, which has no credentials for the bucket. Undefined when there is no bucket. */
  async signUpload(name: BlobName, content: Fixed, options: PutOptions): Promise<SignedUpload | undefined> {
    const signed = await (await this.#storage.bucket())?.signUpload(name, content, options);
    if (signed !== undefined) await this.#blobs.note(name, this.#storage.location, options);
    return signed;
  }

  async get(name: BlobName): Promise<Download | undefined> {
    const found = await this.#blobs.get(name);
    if (found?.kind === "stored") return found;
    // Also without a note, which a database that was restored from a backup may lack.
    const inBucket = await (await this.#storage.bucket())?.get(name);
    const { location } = this.#storage;
    if (inBucket !== undefined || found === undefined || found.location === location) return inBucket;
    throw new StorageFault(
      STORED_ELSEWHERE,
      `The ${name.kind} of run ${name.id} was stored in ${found.location}, and is not in ${location}, where this ` +
        "server looks. Give every server the same `storage` and the same S3 endpoint.",
    );
  }
}
