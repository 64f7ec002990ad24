import { z } from "zod";
import { EngineChoice } from "../../domain/stacks/engine.ts";
import { Sha256 } from "../runs/engine-pins.ts";

/** GET lists the pins, and a POST of `AcceptRequest` replaces one. */
export const ENGINE_PINS_PATH = "/engine-pins";

/** The checksum of one release's asset, for the whole installation. */
export const EnginePin = z.object({
  source: z.string(),
  type: EngineChoice.shape.type,
  version: z.string(),
  platform: z.string(),
  sha256: Sha256,
  pinnedAt: z.number(),
  /** Null for a checksum that was pinned at its first use. */
  acceptedBy: z.string().nullable(),
});
export type EnginePin = z.infer<typeof EnginePin>;

export const EnginePinsReply = z.object({ pins: z.array(EnginePin) });

const Name = z.string().regex(/^\P{Cc}{1,300}$/u);

export const AcceptRequest = z.object({
  source: Name,
  type: EngineChoice.shape.type,
  version: Name,
  platform: Name,
  sha256: Sha256,
  by: Name,
});
export type AcceptRequest = z.infer<typeof AcceptRequest>;
