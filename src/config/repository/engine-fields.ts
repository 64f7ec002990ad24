import { z } from "zod";
import { grantFault } from "../../domain/glob/glob.ts";
import { duration, list, text } from "../../domain/settings/values.ts";
import { type EngineChoice, isLocalSource } from "../../domain/stacks/engine.ts";
import { refuse } from "../yaml/schema-issues.ts";
import { RELEASE_TAG, SOURCE_REMEDY, tidySource } from "./engine-source.ts";

const MAX_META_BYTES = 64 * 1024;

function source(isValid: (tidy: string) => boolean): z.ZodType<string> {
  return text.transform((given, context) => {
    const tidy = tidySource(given);
    return tidy !== undefined && isValid(tidy) ? tidy : refuse(context, SOURCE_REMEDY);
  });
}

const TAG_REMEDY = "Give a release's tag as text, such as `v1.2.0`.";
const SHA256_REMEDY = "Give the 64 hex digits that `sha256sum` prints, in quotes.";

/** `engine` in planlock.yml. */
export const engine = z
  .strictObject({
    source: source((tidy) => !tidy.includes("*")),
    type: z.enum(["rpc", "shared"], "Set it to `rpc` or `shared`.").optional(),
    version: z.string(TAG_REMEDY).regex(RELEASE_TAG, TAG_REMEDY).optional(),
    sha256: z
      .string(SHA256_REMEDY)
      .regex(/^[0-9a-fA-F]{64}$/, SHA256_REMEDY)
      .optional(),
    meta: z
      .record(z.string(), z.json())
      .refine((meta) => Buffer.byteLength(JSON.stringify(meta)) <= MAX_META_BYTES, "Keep it under 64 KiB.")
      .nullish(),
  })
  .refine(({ source, version }) => version === undefined || !isLocalSource(source), {
    path: ["version"],
    error: "Remove it: a local `source` has no releases. `sha256` pins a file.",
  });

export function choiceOf(given: z.infer<typeof engine>): EngineChoice {
  return {
    source: given.source,
    type: given.type ?? "rpc",
    version: given.version ?? null,
    sha256: given.sha256?.toLowerCase() ?? null,
    meta: given.meta ?? {},
  };
}

/** `engines` in the operator's file. */
export const engines = z.strictObject({
  allow: list(source((tidy) => grantFault(tidy) === undefined)).optional(),
  patience: duration("1d").optional(),
});
