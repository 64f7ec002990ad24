import type { Keyring } from "../../config/environment/keyring.ts";
import { MAX_BUNDLE_BYTES } from "./blob-requests.ts";
import { writeScratchFile } from "./scratch-file.ts";
import { unsealStream } from "./seal.ts";

/** An apply that is accepted just before its plan expires may still wait for a worker. */
export const BUNDLE_MARGIN_MS = 6 * 3_600_000;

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

export type NoBundle = { kind: "missing" | "altered" | "unreadable" };
export type StoredBundle = IntactBundle | NoBundle;

export interface Seal {
  keys: Keyring;
  context: string;
}

export function bundleContext({ repositoryId, state, planId }: BundleIdentity): string {
  return `bundle/${repositoryId}/${state}/${planId}`;
}

/**
 * A bundle that was sealed with `PLANLOCK_KEY` itself is sealed again for the lease of the apply that reads it. That
 * changes its digest, so the digest of what was stored is bound to the new seal: only the approved one opens it.
 */
export function resealFor(lease: string, identity: BundleIdentity, digest: string): Seal {
  return { keys: [Buffer.from(lease)], context: `${bundleContext(identity)}/stored-as/${digest}` };
}

/** `digest` is that of the sealed bytes, which says nothing about the plan. Other bytes pass only under `resealed`. */
export async function openBundle(
  content: AsyncIterable<Buffer>,
  { digest, stored, resealed }: { digest: string; stored: Seal; resealed?: Seal },
  signal?: AbortSignal,
): Promise<StoredBundle> {
  const sealed = await writeScratchFile(content, MAX_BUNDLE_BYTES.s3, signal);
  if (sealed === undefined) return { kind: "altered" };
  let read: IntactBundle["read"] | undefined;
  try {
    const seal = sealed.digest === digest ? stored : resealed;
    read = seal && (await unsealStream(seal.keys, seal.context, sealed));
    if (read !== undefined) return { kind: "intact", read, close: () => sealed.close() };
    return { kind: seal === stored ? "unreadable" : "altered" };
  } finally {
    if (read === undefined) await sealed.close();
  }
}
