import { createHash } from "node:crypto";
import { buffer } from "node:stream/consumers";
import type { Keyring } from "../../../src/config/environment/keyring.ts";
import { DEFAULT_RETENTION } from "../../../src/config/operator/retention.ts";
import type { Artifacts } from "../../../src/protocol/artifacts/artifacts.ts";
import { BUNDLE_MARGIN_MS, bundleContext, type BundleIdentity } from "../../../src/protocol/artifacts/bundles.ts";
import { type PlainFiles, sealFiles } from "../../../src/protocol/artifacts/run-files.ts";
import { bundleKeys, runKeys } from "../../../src/protocol/artifacts/run-keys.ts";
import { seal } from "../../../src/protocol/artifacts/seal.ts";

export const HOUR_MS = 3_600_000;

export const digestOf = (bytes: Buffer): string => createHash("sha256").update(bytes).digest("hex");

/** Stores what runs leave, sealed as their workers seal it. */
export function writerFor(artifacts: Artifacts, master: Keyring) {
  async function files(runId: string, plain: PlainFiles, unlessPresent = false): Promise<void> {
    const options = { ttlMs: DEFAULT_RETENTION.logsMs, unlessPresent };
    await artifacts.storeFiles(runId, await sealFiles(runKeys(master, runId), runId, plain), options);
  }
  return {
    files,
    log: (runId: string, log: Buffer | string, { unlessPresent = false } = {}) =>
      files(runId, { log: Buffer.from(log) }, unlessPresent),
    /** Gives the digest. */
    async bundle(identity: BundleIdentity, plain: Buffer, ttlMs = HOUR_MS): Promise<string> {
      const sealed = seal(bundleKeys(master, identity.planId), bundleContext(identity), plain);
      await artifacts.store.put({ kind: "bundle", id: identity.planId }, sealed, { ttlMs: ttlMs + BUNDLE_MARGIN_MS });
      return digestOf(sealed);
    },
  };
}

/** The bundle, or why there is none. */
export async function read(
  artifacts: Pick<Artifacts, "readBundle">,
  identity: BundleIdentity,
  digest: string,
  ...rest
) {
  const stored = await artifacts.readBundle(identity, digest, ...rest);
  return stored.kind === "intact" ? buffer(stored.read()).finally(stored.close) : stored.kind;
}
