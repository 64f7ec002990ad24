import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { MAX_YAML_BYTES } from "./yaml.ts";

/** Null when it cannot be read. `end` is inclusive, so a file that is too large is read just far enough to be refused. */
export function readYamlFile(path: string): Promise<Buffer | null> {
  return buffer(createReadStream(path, { end: MAX_YAML_BYTES })).catch(() => null);
}
