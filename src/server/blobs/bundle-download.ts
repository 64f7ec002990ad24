import type { Artifacts } from "../../protocol/artifacts/artifacts.ts";
import type { Download } from "../../protocol/artifacts/blobs.ts";
import { type BundleIdentity, type NoBundle, resealFor } from "../../protocol/artifacts/bundles.ts";
import { isSealedWithRunKey, sealStream } from "../../protocol/artifacts/seal.ts";

/** The first chunk, and all the content with that chunk still in it. */
async function peek(content: AsyncIterable<Buffer>): Promise<[Buffer | undefined, AsyncIterable<Buffer>]> {
  const chunks = content[Symbol.asyncIterator]();
  const first = await chunks.next();
  async function* whole(): AsyncIterable<Buffer> {
    try {
      for (let next = first; !next.done; next = await chunks.next()) yield next.value;
    } finally {
      await chunks.return?.();
    }
  }
  return [first.done ? undefined : first.value, whole()];
}

/**
 * A bundle as its apply can open it, which is as it was stored. Only one that was sealed with `PLANLOCK_KEY` itself is
 * verified here, whole, and then sealed again.
 */
export async function bundleForApply(
  artifacts: Artifacts,
  identity: BundleIdentity,
  digest: string,
  lease: string,
): Promise<Download | NoBundle> {
  const found = await artifacts.store.get({ kind: "bundle", id: identity.planId });
  if (found === undefined) return { kind: "missing" };
  const [first, content] = await peek(found.content);
  if (first !== undefined && isSealedWithRunKey(first)) return { bytes: found.bytes, content };

  const opened = await artifacts.openBundle(identity, digest, content);
  if (opened.kind !== "intact") return opened;
  const { keys, context } = resealFor(lease, identity, digest);
  const resealed = async function* (): AsyncIterable<Buffer> {
    try {
      yield* sealStream(keys, context, opened.read());
    } finally {
      await opened.close();
    }
  };
  return { bytes: found.bytes, content: resealed() };
}
