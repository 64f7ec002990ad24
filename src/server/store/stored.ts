import { z } from "zod";
import { isSame } from "../../domain/collections/json.ts";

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

/** What storing `value` and reading it again would give. That is `earlier` itself where nothing has changed. */
export function asStored<Value>(schema: z.ZodType<Value>, earlier: Value | undefined, value: Value): Value {
  if (earlier !== undefined && isSame(earlier, value)) return earlier;
  const read = schema.parse(JSON.parse(JSON.stringify(value)));
  return earlier !== undefined && isSame(earlier, read) ? earlier : read;
}
