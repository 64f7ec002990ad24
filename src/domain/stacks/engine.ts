import { z } from "zod";
import { code, shorten } from "../text/text.ts";

/** What replaces the direct run of a stack's binary. It comes from the default branch alone. */
export const EngineChoice = z.object({
  /** `/PATH` on the worker, `./PATH` from the default branch's root, or `HOST/OWNER/REPO`. */
  source: z.string(),
  type: z.enum(["rpc", "shared"]),
  /** A release's tag. Null means the latest. */
  version: z.string().nullable(),
  sha256: z.string().nullable(),
  meta: z.record(z.string(), z.json()),
});
export type EngineChoice = z.infer<typeof EngineChoice>;

/** The engine that made a plan, as it was found then. `sha256` is of the release's asset, or of the local file. */
export const EngineUsed = EngineChoice.omit({ meta: true }).extend({
  sha256: z.string(),
  /** Such as `linux_amd64`. Absent for a `./` engine, which is the same everywhere. */
  platform: z.string().optional(),
});
export type EngineUsed = z.infer<typeof EngineUsed>;

export function isLocalSource(source: string): boolean {
  return /^[./]/.test(source);
}

export function describeEngine({ source, version }: EngineUsed): string {
  return `${code(shorten(source, 200))}${version === null ? "" : ` ${code(version)}`}`;
}
