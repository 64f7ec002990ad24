import { promisify } from "node:util";
import { gzip } from "node:zlib";
import type { Redis } from "ioredis";
import type { Environment } from "../../config/environment/environment.ts";
import type { Keyring } from "../../config/environment/keyring.ts";
import type { Storage } from "../../config/operator/operator.ts";
import { DEFAULT_RETENTION } from "../../config/operator/retention.ts";
import { type Checked, refusal } from "../../domain/text/problem.ts";
import { ArtifactStore } from "./artifact-store.ts";
import { MAX_BUNDLE_BYTES } from "./blob-requests.ts";
import type { BlobName, Blobs, Caller, PutOptions } from "./blobs.ts";
import { capLog } from "./capped-log.ts";
import { ChosenStorage } from "./chosen-storage.ts";
import { LiveLogs } from "./live-logs.ts";
import { type ScratchFile, writeScratchFile } from "./scratch-file.ts";
import { seal, sealStream, unsealStream } from "./seal.ts";

const HOUR_MS = 3_600_000;
const MIB = 1024 * 1024;

/** An apply that is accepted just before its plan expires may still wait for a worker. */
export const BUNDLE_MARGIN_MS = 6 * HOUR_MS;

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

function bundleContext({ repositoryId, state, planId }: BundleIdentity): string {
  return `bundle/${repositoryId}/${state}/${planId}`;
}

/**
 * What a worker does with artifacts: it stores what runs leave behind, and reads a bundle back. All of it can hold
 * secrets, so the store sees it only sealed. A store that cannot be used, or is not the one that an artifact went to,
 * throws and never passes for an empty one.
 */
export class RunArtifacts {
  readonly live: LiveLogs;
  readonly storage: ChosenStorage;
  protected readonly store: ArtifactStore;
  protected readonly keys: Keyring;
  readonly #logTtlMs: number;

  /** `redis` is for live logs alone. */
  constructor(
    blobs: Blobs,
    redis: Redis,
    keys: Keyring,
    storage: Storage = { kind: "database" },
    environment: Environment = {},
    logTtlMs = DEFAULT_RETENTION.logsMs,
  ) {
    this.live = new LiveLogs(redis, keys);
    this.storage = new ChosenStorage(storage, environment);
    this.store = new ArtifactStore(blobs, this.storage);
    this.keys = keys;
    this.#logTtlMs = logTtlMs;
  }

  /** Separate from storing, so that a retry after an outage need not pack again. The caller closes the file. */
  async sealBundle(
    identity: BundleIdentity,
    bundle: AsyncIterable<Buffer>,
    signal?: AbortSignal,
  ): Promise<Checked<ScratchFile>> {
    const limit = MAX_BUNDLE_BYTES[this.storage.kind];
    const sealed = await writeScratchFile(sealStream(this.keys, bundleContext(identity), bundle), limit, signal);
    if (sealed !== undefined) return { ok: true, value: sealed };
    const summary = `The plan, its modules and the files that it generated exceed ${limit / MIB} MiB after compression.`;
    const toS3 = ` Or an operator can set \`storage\` to an S3 bucket, which takes ${MAX_BUNDLE_BYTES.s3 / MIB} MiB.`;
    return refusal(summary, SMALLER_BUNDLE_REMEDY + (this.storage.kind === "database" ? toS3 : ""));
  }

  /** `caller` keeps an attempt that lost its lease from overwriting the bundle of the one that took over. */
  storeBundle({ planId }: BundleIdentity, sealed: ScratchFile, planTtlMs: number, caller: Caller = {}): Promise<void> {
    const options = { ttlMs: planTtlMs + BUNDLE_MARGIN_MS, lease: caller.lease, signal: caller.signal };
    return this.store.put({ kind: "bundle", id: planId }, sealed.read(), options);
  }

  /** `digest` is that of the sealed bytes, which says nothing about the plan. */
  async readBundle(identity: BundleIdentity, digest: string, caller: Caller = {}): Promise<StoredBundle> {
    const content = await this.store.get({ kind: "bundle", id: identity.planId }, caller);
    if (content === undefined) return { kind: "missing" };
    const sealed = await writeScratchFile(content, MAX_BUNDLE_BYTES.s3, caller.signal);
    if (sealed === undefined) return { kind: "altered" };
    let read: IntactBundle["read"] | undefined;
    try {
      if (sealed.digest !== digest) return { kind: "altered" };
      read = await unsealStream(this.keys, bundleContext(identity), sealed);
      return read === undefined ? { kind: "unreadable" } : { kind: "intact", read, close: () => sealed.close() };
    } finally {
      if (read === undefined) await sealed.close();
    }
  }

  /** `compressed` is gzip. A diff is kept as long as a log, and opens only for its own repository. */
  storeDiff(repositoryId: number, planId: string, compressed: Buffer): Promise<void> {
    const sealed = seal(this.keys, `diff/${repositoryId}/${planId}`, compressed);
    return this.store.put({ kind: "diff", id: planId }, sealed, { ttlMs: this.#logTtlMs });
  }

  /** `unlessPresent` is for an attempt that gave up: its late log must not replace that of the one that finished. */
  async storeLog(runId: string, log: Buffer, { unlessPresent = false } = {}): Promise<void> {
    await this.write({ kind: "log", id: runId }, capLog(log), { ttlMs: this.#logTtlMs, unlessPresent });
    // Nobody waits for the live copy to go: it expires anyway.
    this.live.discard(runId).catch(() => {});
  }

  /** It may be the only record of live resources, so it never expires. */
  storeErroredState(runId: string, state: Buffer): Promise<void> {
    return this.write({ kind: "errored-state", id: runId }, state, { ttlMs: null });
  }

  protected async write(name: BlobName, plain: Buffer, options: PutOptions): Promise<void> {
    await this.store.put(name, await this.pack(name, plain), options);
  }

  protected async pack({ kind, id }: BlobName, plain: Buffer): Promise<Buffer> {
    return seal(this.keys, `${kind}/${id}`, await promisify(gzip)(plain));
  }
}
