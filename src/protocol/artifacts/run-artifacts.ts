import type { Redis } from "ioredis";
import type { Keyring } from "../../config/environment/keyring.ts";
import { type Checked, refusal } from "../../domain/text/problem.ts";
import type { Lease, StorageAccess } from "../runs/messages.ts";
import { MAX_BUNDLE_BYTES } from "./blob-requests.ts";
import type { Download } from "./blobs.ts";
import {
  bundleContext,
  type BundleIdentity,
  type NoBundle,
  openBundle,
  resealFor,
  type StoredBundle,
} from "./bundles.ts";
import { LiveLogs } from "./live-logs.ts";
import { keyringOf } from "./run-keys.ts";
import { type ScratchFile, writeScratchFile } from "./scratch-file.ts";
import { sealStream } from "./seal.ts";

const MIB = 1024 * 1024;

export const SMALLER_BUNDLE_REMEDY =
  "Build large artifacts elsewhere and refer to them by address, or split the stack.";

/** The run that asks. A server lets a worker at a bundle only under the lease of its plan or of its apply. */
export interface Caller {
  lease: Lease;
  signal?: AbortSignal | undefined;
}

/** A store that cannot be used throws, and never passes for an empty one. */
export interface BundleStore {
  putBundle(planId: string, sealed: ScratchFile, store: StorageAccess["store"], caller: Caller): Promise<void>;
  getBundle(planId: string, caller: Caller): Promise<Download | NoBundle>;
}

/** What one run may do with artifacts: write its live log, and store its own bundle or read that of the plan it applies. */
export class RunArtifacts {
  readonly live: LiveLogs;
  readonly #bundles: BundleStore;
  readonly #store: StorageAccess["store"];
  readonly #bundleKeys: Keyring;

  /** `redis` is for live logs alone. */
  constructor(bundles: BundleStore, redis: Redis, { keys, store }: StorageAccess) {
    const runKeys = keyringOf(keys, "run");
    this.live = new LiveLogs(redis, () => runKeys);
    this.#bundles = bundles;
    this.#store = store;
    this.#bundleKeys = keyringOf(keys, "bundle");
  }

  /** Separate from storing, so that a retry after an outage need not pack again. The caller closes the file. */
  async sealBundle(
    identity: BundleIdentity,
    bundle: AsyncIterable<Buffer>,
    signal?: AbortSignal,
  ): Promise<Checked<ScratchFile>> {
    const limit = MAX_BUNDLE_BYTES[this.#store];
    const sealed = await writeScratchFile(sealStream(this.#bundleKeys, bundleContext(identity), bundle), limit, signal);
    if (sealed !== undefined) return { ok: true, value: sealed };
    const summary = `The plan, its modules and the files that it generated exceed ${limit / MIB} MiB after compression.`;
    const toS3 = ` Or an operator can set \`storage\` to an S3 bucket, which takes ${MAX_BUNDLE_BYTES.s3 / MIB} MiB.`;
    return refusal(summary, SMALLER_BUNDLE_REMEDY + (this.#store === "database" ? toS3 : ""));
  }

  /** `caller` keeps an attempt that lost its lease from overwriting the bundle of the one that took over. */
  storeBundle({ planId }: BundleIdentity, sealed: ScratchFile, caller: Caller): Promise<void> {
    return this.#bundles.putBundle(planId, sealed, this.#store, caller);
  }

  async readBundle(identity: BundleIdentity, digest: string, caller: Caller): Promise<StoredBundle> {
    const found = await this.#bundles.getBundle(identity.planId, caller);
    if (!("content" in found)) return found;
    const stored = { keys: this.#bundleKeys, context: bundleContext(identity) };
    const resealed = resealFor(caller.lease.lease, identity, digest);
    return openBundle(found.content, { digest, stored, resealed }, caller.signal);
  }
}
