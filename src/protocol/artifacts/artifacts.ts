import type { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { createGunzip, gunzip } from "node:zlib";
import type { Redis } from "ioredis";
import type { Environment } from "../../config/environment/environment.ts";
import type { Keyring } from "../../config/environment/keyring.ts";
import type { Storage } from "../../config/operator/operator.ts";
import type { BlobName, ServerBlobs } from "./blobs.ts";
import { RunArtifacts } from "./run-artifacts.ts";
import { unseal } from "./seal.ts";

const PARTIAL = "[The whole log was never stored. This is only what the worker sent while it ran.]\n";

/** The artifact exists, so reporting it as missing would send an operator the wrong way. */
export class ArtifactUnreadable extends Error {
  constructor(what: string) {
    super(`The stored ${what} cannot be opened: it was altered, or its key is no longer in PLANLOCK_KEY.`);
  }
}

/** What a server may do besides: read all of it, keep it longer, and delete it. A read throws `ArtifactUnreadable`. */
export class Artifacts extends RunArtifacts {
  readonly #blobs: ServerBlobs;

  constructor(blobs: ServerBlobs, redis: Redis, keys: Keyring, storage?: Storage, environment?: Environment) {
    super(blobs, redis, keys, storage, environment);
    this.#blobs = blobs;
  }

  /** It is verified whole, and inflated only as it is read. */
  async readDiff(repositoryId: number, planId: string): Promise<Readable | undefined> {
    const compressed = await this.#unsealed({ kind: "diff", id: planId }, `diff/${repositoryId}/${planId}`);
    return compressed && createGunzip({ chunkSize: 64 * 1024 }).end(compressed);
  }

  /** The whole log, or else the part that was kept, which says so in its first line. */
  async readLog(runId: string): Promise<Buffer | undefined> {
    return (await this.readWholeLog(runId)) ?? this.readPartialLog(runId);
  }

  readPartialLog(runId: string): Promise<Buffer | undefined> {
    return this.#read({ kind: "partial-log", id: runId });
  }

  async readWholeLog(runId: string): Promise<Buffer | undefined> {
    return (await this.#read({ kind: "log", id: runId })) ?? this.#read({ kind: "evidence-log", id: runId });
  }

  readErroredState(runId: string): Promise<Buffer | undefined> {
    return this.#read({ kind: "errored-state", id: runId });
  }

  /**
   * Keeps a log for longer. One in a bucket is copied, as a worker that delivers it twice would reset its expiry there.
   * False when there is no whole log.
   */
  async keepLog(runId: string, ttlMs: number): Promise<boolean> {
    if (await this.#blobs.keep({ kind: "log", id: runId }, ttlMs)) return true;
    const log = await this.readWholeLog(runId);
    if (log !== undefined) await this.write({ kind: "evidence-log", id: runId }, log, { ttlMs });
    return log !== undefined;
  }

  /**
   * Copies what a lost worker had sent from Redis to the database, whatever `storage` says. It has a name of its own,
   * so that it is never in the way of a whole log that comes late.
   */
  async keepPartialLog(runId: string, ttlMs: number): Promise<void> {
    const name: BlobName = { kind: "partial-log", id: runId };
    const text = (await this.#blobs.get(name)) === undefined ? await this.live.readAll(runId) : "";
    if (text !== "") await this.#blobs.put(name, await this.pack(name, Buffer.from(PARTIAL + text)), { ttlMs });
  }

  /** Never fails, because it follows a decision that is saved already. What cannot be deleted now expires. */
  async discardBundles(planIds: readonly string[]): Promise<void> {
    const names = planIds.map((id): BlobName => ({ kind: "bundle", id }));
    await Promise.allSettled([
      this.#blobs.remove(names),
      this.storage.bucket().then((bucket) => bucket?.remove(names)),
    ]);
  }

  /** Removes every bundle, diff and log that expired by `now`. */
  async prune(now: number): Promise<void> {
    await this.#blobs.prune(now);
    await (await this.storage.bucket())?.prune(now);
  }

  async #read(name: BlobName): Promise<Buffer | undefined> {
    const compressed = await this.#unsealed(name, `${name.kind}/${name.id}`);
    return compressed && promisify(gunzip)(compressed);
  }

  async #unsealed(name: BlobName, context: string): Promise<Buffer | undefined> {
    // An operator types the id, and some stores resolve `..` in an object's name.
    const sealed = /^[\w-]{1,64}$/.test(name.id) ? await this.store.get(name) : undefined;
    if (sealed === undefined) return undefined;
    const plain = unseal(this.keys, context, await buffer(sealed));
    if (plain === undefined) throw new ArtifactUnreadable(name.kind.replace("evidence-", "").replace("-", " "));
    return plain;
  }
}
