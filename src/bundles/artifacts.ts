import { createHash } from "node:crypto";
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import type { Redis } from "ioredis";
import type { Keyring } from "../protocol/keyring.ts";
import { capLog } from "./capped-log.ts";
import { seal, unseal } from "./seal.ts";

const HOUR_MS = 3_600_000;

/** After compression. */
export const MAX_BUNDLE_BYTES = 128 * 1024 * 1024;
/** An apply that is accepted just before its plan expires may still wait for a worker. */
export const BUNDLE_MARGIN_MS = 6 * HOUR_MS;
export const LOG_TTL_MS = 30 * 24 * HOUR_MS;

export interface BundleIdentity {
  repositoryId: number;
  state: string;
  planId: string;
}

export type StoredBundle = { kind: "intact"; bundle: Buffer } | { kind: "missing" | "altered" | "unreadable" };

/** The artifact exists, so reporting it as missing would send an operator the wrong way. */
export class ArtifactUnreadable extends Error {
  constructor(what: string) {
    super(`The stored ${what} cannot be opened: it was altered, or its key is no longer in PLANLOCK_KEY.`);
  }
}

type RunArtifact = "log" | "errored-state";

function keyOf(kind: "bundle" | RunArtifact, id: string): string {
  return `planlock:${kind}:${id}`;
}

function bundleContext({ repositoryId, state, planId }: BundleIdentity): string {
  return `bundle/${repositoryId}/${state}/${planId}`;
}

function sha256(bytes: Buffer): string {
  return createHash("sha256").update(bytes).digest("hex");
}

/** What runs leave behind. All of it can hold secrets, so Redis sees it only sealed. */
export class Artifacts {
  readonly #redis: Redis;
  readonly #keys: Keyring;

  constructor(redis: Redis, keys: Keyring) {
    this.#redis = redis;
    this.#keys = keys;
  }

  /** Gives the digest of the sealed bytes, which says nothing about the plan. */
  async storeBundle(identity: BundleIdentity, bundle: Buffer, planTtlMs: number): Promise<string> {
    if (bundle.length > MAX_BUNDLE_BYTES) throw new RangeError(`A bundle holds at most ${MAX_BUNDLE_BYTES} bytes.`);
    const sealed = seal(this.#keys, bundleContext(identity), bundle);
    await this.#redis.set(keyOf("bundle", identity.planId), sealed, "PX", planTtlMs + BUNDLE_MARGIN_MS);
    return sha256(sealed);
  }

  async readBundle(identity: BundleIdentity, digest: string): Promise<StoredBundle> {
    const sealed = await this.#redis.getBuffer(keyOf("bundle", identity.planId));
    if (sealed === null) return { kind: "missing" };
    if (sha256(sealed) !== digest) return { kind: "altered" };
    const bundle = unseal(this.#keys, bundleContext(identity), sealed);
    return bundle === undefined ? { kind: "unreadable" } : { kind: "intact", bundle };
  }

  async discardBundles(planIds: readonly string[]): Promise<void> {
    if (planIds.length > 0) await this.#redis.unlink(planIds.map((planId) => keyOf("bundle", planId)));
  }

  async storeLog(runId: string, log: Buffer): Promise<void> {
    await this.#redis.set(keyOf("log", runId), await this.#pack("log", runId, capLog(log)), "PX", LOG_TTL_MS);
  }

  /** For an attempt that gave up. Its log may arrive late, and must not replace that of the attempt that finished. */
  async storeLogUnlessPresent(runId: string, log: Buffer): Promise<void> {
    await this.#redis.set(keyOf("log", runId), await this.#pack("log", runId, capLog(log)), "PX", LOG_TTL_MS, "NX");
  }

  /** Throws `ArtifactUnreadable` for a log that no key opens. */
  async readLog(runId: string): Promise<Buffer | undefined> {
    return this.#read("log", runId);
  }

  /** It may be the only record of live resources, so it never expires. */
  async storeErroredState(runId: string, state: Buffer): Promise<void> {
    await this.#redis.set(keyOf("errored-state", runId), await this.#pack("errored-state", runId, state));
  }

  /** Throws `ArtifactUnreadable` for a state that no key opens. */
  async readErroredState(runId: string): Promise<Buffer | undefined> {
    return this.#read("errored-state", runId);
  }

  async #pack(kind: RunArtifact, runId: string, plain: Buffer): Promise<Buffer> {
    return seal(this.#keys, `${kind}/${runId}`, await promisify(gzip)(plain));
  }

  async #read(kind: RunArtifact, runId: string): Promise<Buffer | undefined> {
    const sealed = await this.#redis.getBuffer(keyOf(kind, runId));
    if (sealed === null) return undefined;
    const compressed = unseal(this.#keys, `${kind}/${runId}`, sealed);
    if (compressed === undefined) throw new ArtifactUnreadable(kind === "log" ? "log" : "errored state");
    return promisify(gunzip)(compressed);
  }
}
