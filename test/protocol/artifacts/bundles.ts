import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import type { Artifacts, BundleIdentity } from "../../../src/protocol/artifacts/artifacts.ts";

export const HOUR_MS = 3_600_000;

export async function store(artifacts: Artifacts, identity: BundleIdentity, plain: Buffer, ttlMs = HOUR_MS) {
  const sealed = await artifacts.sealBundle(identity, Readable.from([plain]));
  if (!sealed.ok) throw new Error(sealed.problems[0]?.summary);
  await artifacts.storeBundle(identity, sealed.value, ttlMs).finally(() => sealed.value.close());
  return sealed.value.digest;
}

/** The bundle, or why there is none. */
export async function read(artifacts: Artifacts, identity: BundleIdentity, digest: string): Promise<Buffer | string> {
  const stored = await artifacts.readBundle(identity, digest);
  return stored.kind === "intact" ? buffer(stored.read()).finally(stored.close) : stored.kind;
}
