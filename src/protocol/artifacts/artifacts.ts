import type { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { createGunzip, gunzip } from "node:zlib";
import type { Redis } from "ioredis";
import type { Environment } from "../../config/environment/environment.ts";
import type { Keyring } from "../../config/environment/keyring.ts";
import type { Storage } from "../../config/operator/operator.ts";
import { ArtifactStore } from "./artifact-store.ts";
import type { BlobName, Blobs } from "./blobs.ts";
import { bundleContext, type BundleIdentity, openBundle, type StoredBundle } from "./bundles.ts";
import { ChosenStorage } from "./chosen-storage.ts";
import { LiveLogs } from "./live-logs.ts";
import { diffContext, fileContext, packFile, type RunFiles } from "./run-files.ts";
import { bundleKeys, openingKeys } from "./run-keys.ts";
import { unseal } from "./seal.ts";

const PARTIAL = "[The whole log was never stored. This is only what the worker sent while it ran.]\n";

/** The artifact exists, so reporting it as missing would send an operator the wrong way. */
export class ArtifactUnreadable extends Error {
  constructor(what: string) {
    super(`The stored ${what} cannot be opened: it was altered, or its key is no longer in PLANLOCK_KEY.`);
  }
}

export interface FileOptions {
  /** For the log and the diff. An errored state may be the only record of live resources, so it never expires. */
  ttlMs: number;
  unlessPresent?: boolean;
  /** The blobs of a transaction. Only when there is no bucket, for which a transaction must not wait. */
  inside?: Blobs | undefined;
}

/**
 * What runs leave behind, as a server sees it. All of it can hold secrets, so the store has it only sealed. A read throws
 * `ArtifactUnreadable`. A store that cannot be used, or is not the one that an artifact went to, throws and never passes
 * for an empty one.
 */
export class Artifacts {
  readonly live: LiveLogs;
  readonly storage: ChosenStorage;
  readonly store: ArtifactStore;
  readonly #blobs: Blobs;
  readonly #keys: Keyring;

  /** `redis` is for live logs alone. */
  constructor(
    blobs: Blobs,
    redis: Redis,
    keys: Keyring,
    storage: Storage = { kind: "database" },
    environment: Environment = {},
  ) {
    this.live = new LiveLogs(redis, (runId) => openingKeys(keys, runId));
    this.storage = new ChosenStorage(storage, environment);
    this.store = new ArtifactStore(blobs, this.storage);
    this.#blobs = blobs;
    this.#keys = keys;
  }

  /** The errored state comes first, as a database that is nearly full may have room for only one. */
  async storeFiles(id: string, files: RunFiles, { ttlMs, unlessPresent, inside }: FileOptions): Promise<void> {
    const inOrder = [
      ["errored-state", files.erroredState, { ttlMs: null }],
      ["diff", files.diff, { ttlMs, unlessPresent }],
      ["log", files.log, { ttlMs, unlessPresent }],
    ] as const;
    for (const [kind, sealed, options] of inOrder) {
      if (sealed !== undefined) await (inside ?? this.store).put({ kind, id }, Buffer.from(sealed, "base64"), options);
    }
  }

  /** `digest` is that of the sealed bytes. */
  async readBundle(identity: BundleIdentity, digest: string): Promise<StoredBundle> {
    const found = await this.store.get({ kind: "bundle", id: identity.planId });
    return found === undefined ? { kind: "missing" } : this.openBundle(identity, digest, found.content);
  }

  openBundle(identity: BundleIdentity, digest: string, content: AsyncIterable<Buffer>): Promise<StoredBundle> {
    const keys: Keyring = [...bundleKeys(this.#keys, identity.planId), ...this.#keys];
    return openBundle(content, { digest, stored: { keys, context: bundleContext(identity) } });
  }

  /** It is verified whole, and inflated only as it is read. */
  async readDiff(repositoryId: number, planId: string): Promise<Readable | undefined> {
    const compressed = await this.#unsealed({ kind: "diff", id: planId }, diffContext(repositoryId, planId));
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
    const name: BlobName = { kind: "evidence-log", id: runId };
    if (log !== undefined) await this.store.put(name, await packFile(this.#keys, name, log), { ttlMs });
    return log !== undefined;
  }

  /**
   * Copies what a lost worker had sent from Redis to the database, whatever `storage` says. It has a name of its own,
   * so that it is never in the way of a whole log that comes late.
   */
  async keepPartialLog(runId: string, ttlMs: number): Promise<void> {
    const name: BlobName = { kind: "partial-log", id: runId };
    const text = (await this.#blobs.get(name)) === undefined ? await this.live.readAll(runId) : "";
    if (text !== "")
      await this.#blobs.put(name, await packFile(this.#keys, name, Buffer.from(PARTIAL + text)), { ttlMs });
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
    const compressed = await this.#unsealed(name, fileContext(name));
    return compressed && promisify(gunzip)(compressed);
  }

  async #unsealed(name: BlobName, context: string): Promise<Buffer | undefined> {
    // An operator types the id, and some stores resolve `..` in an object's name.
    const sealed = /^[\w-]{1,64}$/.test(name.id) ? await this.store.get(name) : undefined;
    if (sealed === undefined) return undefined;
    const plain = unseal(openingKeys(this.#keys, name.id), context, await buffer(sealed.content));
    if (plain === undefined) throw new ArtifactUnreadable(name.kind.replace("evidence-", "").replace("-", " "));
    return plain;
  }
}
