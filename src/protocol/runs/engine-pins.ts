import { z } from "zod";
import { RELEASE_TAG } from "../../config/repository/engine-source.ts";
import { Lease } from "./messages.ts";

export const MAX_PLATFORMS = 100;

export const Sha256 = z.string().regex(/^[0-9a-f]{64}$/);
/** Such as `linux_amd64`. */
export const PlatformName = z.string().regex(/^[\w.-]{1,100}$/);

/** One release of a run's engine, as a worker found it. */
export const FoundRelease = z.object({
  version: z.string().regex(RELEASE_TAG),
  /** The worker's own. */
  platform: PlatformName,
  sha256: Sha256,
  /** What the release's SHA256SUMS lists for other platforms, if the worker has just read it. */
  others: z.array(z.object({ platform: PlatformName, sha256: Sha256 })).max(MAX_PLATFORMS),
});
export type FoundRelease = z.infer<typeof FoundRelease>;

/** The body of `engine-pin`. The server takes the engine's source and type from the run. */
export const EnginePinRequest = Lease.extend(FoundRelease.shape);
export type EnginePinRequest = z.infer<typeof EnginePinRequest>;

/** The checksum that counts for the worker's platform: the one that was sent, unless another was pinned before. */
export const EnginePinReply = z.object({ sha256: Sha256 });
export type EnginePinReply = z.infer<typeof EnginePinReply>;
