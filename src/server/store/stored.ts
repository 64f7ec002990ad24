import { z } from "zod";

/**
 * Tags the cached reads of GitHub that `node:v8` serializes. Change it with the shape of `Reads` or `Passed`. A server
 * takes a value with another tag for absent, and reads GitHub again.
 */
export const V8_FORMAT = `1 ${process.versions.v8}`;

/** Every stored value carries `v`. One that this release cannot read stops the work; it is never taken for absent. */
export function parseStored<T>(schema: z.ZodType<T>, json: string, what: string): T {
  const parsed = schema.safeParse(JSON.parse(json));
  if (parsed.success) return parsed.data;
  throw new Error(
    `${what} is not in a format that this release reads. If a newer release wrote it, upgrade. ${z.prettifyError(parsed.error)}`,
  );
}
