import type { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { createGunzip, gunzip, gzip } from "node:zlib";
import type { Redis } from "ioredis";
import type { Environment } from "../../config/environment/environment.ts";
import type { Keyring } from "../../config/environment/keyring.ts";
import type { Storage } from "../../config/operator/operator.ts";
import { DEFAULT_RETENTION } from "../../config/operator/retention.ts";
import { type Checked, refusal } from "../../domain/text/problem.ts";
import { messageOf } from "../../domain/text/text.ts";
import { ArtifactStore } from "./artifact-store.ts";
import type { BlobName, PutOptions } from "./blobs.ts";
import { capLog } from "./capped-log.ts";
import { LiveLogs } from "./live-logs.ts";
import { type ScratchFile, writeScratchFile } from "./scratch-file.ts";
import { seal, sealStream, unseal, unsealStream } from "./seal.ts";

const HOUR_MS = 3_600_000;
const MIB = 1024 * 1024;

/** As stored: compressed and sealed. */
const MAX_BUNDLE_BYTES = { redis: 128 * MIB, s3: 2048 * MIB };
/** An apply that is accepted just before its plan expires may still wait for a worker. */
export const BUNDLE_MARGIN_MS = 6 * HOUR_MS;
export const LOG_TTL_MS = DEFAULT_RETENTION.logsMs;

export const SMALLER_BUNDLE_REMEDY =
  "Build large artifacts elsewhere and refer to them by address, or split the stack.";

export interface BundleIdentity {
  repositoryId: number;
  state: string;
  planId: string;
}

/** Its digest and tag have been verified. Whoever gets one closes it. */
export interface IntactBundle {
  kind: "intact";
  read: () => AsyncIterable<Buffer>;
  close: () => Promise<void>;
}

export type StoredBundle = IntactBundle | { kind: "missing" | "altered" | "unreadable" };

/** The artifact exists, so reporting it as missing would send an operator the wrong way. */
export class ArtifactUnreadable extends Error {
  constructor(what: string) {
    super(`The stored ${what} cannot be opened: it was altered, or its key is no longer in PLANLOCK_KEY.`);
  }
}

type RunArtifact = "log" | "evidence-log" | "errored-state";

function bundleContext({ repositoryId, state, planId }: BundleIdentity): string {
  return `bundle/${repositoryId}/${state}/${planId}`;
}

/**
 * What runs leave behind. All of it can hold secrets, so the store sees it only sealed. A bucket that cannot be
 * used, or is not the one that an artifact went to, throws `StorageFault` and never passes for an empty one.
 */
export class Artifacts {
  readonly live: LiveLogs;
  /** For the process log: `Redis`, or the bucket, prefix and endpoint. */
  readonly location: string;
  readonly #store: ArtifactStore;
  readonly #keys: Keyring;
  readonly #kind: Storage["kind"];
  readonly #logTtlMs: number;

  constructor(
    redis: Redis,
    keys: Keyring,
    storage: Storage = { kind: "redis" },
    environment: Environment = {},
    logTtlMs = LOG_TTL_MS,
  ) {
    this.#logTtlMs = logTtlMs;
    this.#store = new ArtifactStore(redis, storage, environment);
    this.location = this.#store.location;
    this.live = new LiveLogs(redis, keys, logTtlMs);
    this.#keys = keys;
    this.#kind = storage.kind;
  }

  /** Separate from storing, so that a retry after an outage need not pack again. The caller closes the file. */
  async sealBundle(
    identity: BundleIdentity,
    bundle: AsyncIterable<Buffer>,
    signal?: AbortSignal,
  ): Promise<Checked<ScratchFile>> {
    const limit = MAX_BUNDLE_BYTES[this.#kind];
    const sealed = await writeScratchFile(sealStream(this.#keys, bundleContext(identity), bundle), limit, signal);
    if (sealed !== undefined) return { ok: true, value: sealed };
    const summary = `The plan, its modules and the files that it generated exceed ${limit / MIB} MiB after compression.`;
    const toS3 = ` Or an operator can set \`storage\` to an S3 bucket, which takes ${MAX_BUNDLE_BYTES.s3 / MIB} MiB.`;
    return refusal(summary, SMALLER_BUNDLE_REMEDY + (this.#kind === "redis" ? toS3 : ""));
  }

  /** `signal` keeps an attempt that lost its lease from overwriting the bundle of the one that took over. */
  storeBundle({ planId }: BundleIdentity, sealed: ScratchFile, planTtlMs: number, signal?: AbortSignal): Promise<void> {
    const options = { ttlMs: planTtlMs + BUNDLE_MARGIN_MS, signal };
    return this.#store.put({ kind: "bundle", id: planId }, sealed.read(), options);
  }

  /** `digest` is that of the sealed bytes, which says nothing about the plan. */
  async readBundle(identity: BundleIdentity, digest: string, signal?: AbortSignal): Promise<StoredBundle> {
    const content = await this.#store.get({ kind: "bundle", id: identity.planId }, signal);
    if (content === undefined) return { kind: "missing" };
    const sealed = await writeScratchFile(content, MAX_BUNDLE_BYTES.s3, signal);
    if (sealed === undefined) return { kind: "altered" };
    let read: IntactBundle["read"] | undefined;
    try {
      if (sealed.digest !== digest) return { kind: "altered" };
      read = await unsealStream(this.#keys, bundleContext(identity), sealed);
      return read === undefined ? { kind: "unreadable" } : { kind: "intact", read, close: () => sealed.close() };
    } finally {
      if (read === undefined) await sealed.close();
    }
  }

  discardBundles(planIds: readonly string[]): Promise<void> {
    return this.#store.remove(planIds.map((id) => ({ kind: "bundle", id })));
  }

  /** `compressed` is gzip. A diff is kept as long as a log, and opens only for its own repository. */
  storeDiff(repositoryId: number, planId: string, compressed: Buffer): Promise<void> {
    const sealed = seal(this.#keys, `diff/${repositoryId}/${planId}`, compressed);
    return this.#store.put({ kind: "diff", id: planId }, sealed, { ttlMs: this.#logTtlMs });
  }

  /** It is verified whole, and inflated only as it is read. Throws `ArtifactUnreadable` when no key opens it. */
  async readDiff(repositoryId: number, planId: string): Promise<Readable | undefined> {
    const compressed = await this.#unsealed({ kind: "diff", id: planId }, `diff/${repositoryId}/${planId}`);
    return compressed && createGunzip({ chunkSize: 64 * 1024 }).end(compressed);
  }

  /** `unlessPresent` is for an attempt that gave up: its late log must not replace that of the one that finished. */
  async storeLog(runId: string, log: Buffer, { unlessPresent = false } = {}): Promise<void> {
    await this.#write("log", runId, capLog(log), { ttlMs: this.#logTtlMs, unlessPresent });
    // Nobody waits for the live copy to go: it expires anyway.
    this.live.discard(runId).catch(() => {});
  }

  /** Throws `ArtifactUnreadable` for a log that no key opens. */
  async readLog(runId: string): Promise<Buffer | undefined> {
    return (await this.#read("log", runId)) ?? this.#read("evidence-log", runId);
  }

  /**
   * Keeps a log for longer, as a copy: a worker that delivers the log twice would reset its expiry. False when there is
   * no log.
   */
  async keepLog(runId: string, ttlMs: number): Promise<boolean> {
    const log = await this.readLog(runId);
    if (log !== undefined) await this.#write("evidence-log", runId, log, { ttlMs });
    return log !== undefined;
  }

  /** It may be the only record of live resources, so it never expires. */
  storeErroredState(runId: string, state: Buffer): Promise<void> {
    return this.#write("errored-state", runId, state, { ttlMs: null });
  }

  /** Throws `ArtifactUnreadable` for a state that no key opens. */
  readErroredState(runId: string): Promise<Buffer | undefined> {
    return this.#read("errored-state", runId);
  }

  /** Removes bundles, diffs and logs that expired by `now`, a batch at each call. Redis does that by itself. */
  async prune(now: number): Promise<void> {
    await (await this.#store.bucket())?.prune(now);
  }

  /** A warning, with its remedy, when the bucket cannot be used. */
  async check(): Promise<string | undefined> {
    try {
      await (await this.#store.bucket())?.probe();
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  }

  /** Leaves Redis to its owner. */
  close(): Promise<void> {
    return this.#store.close();
  }

  async #write(kind: RunArtifact, id: string, plain: Buffer, options: PutOptions): Promise<void> {
    await this.#store.put({ kind, id }, seal(this.#keys, `${kind}/${id}`, await promisify(gzip)(plain)), options);
  }

  async #read(kind: RunArtifact, id: string): Promise<Buffer | undefined> {
    const compressed = await this.#unsealed({ kind, id }, `${kind}/${id}`);
    return compressed && promisify(gunzip)(compressed);
  }

  async #unsealed(name: BlobName, context: string): Promise<Buffer | undefined> {
    // An operator types the id, and some stores resolve `..` in an object's name.
    const sealed = /^[\w-]{1,64}$/.test(name.id) ? await this.#store.get(name) : undefined;
    if (sealed === undefined) return undefined;
    const plain = unseal(this.#keys, context, await buffer(sealed));
    if (plain === undefined) throw new ArtifactUnreadable(name.kind.replace("evidence-", "").replace("-", " "));
    return plain;
  }
}
