import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { type Lookup, MAX_SECRET_BYTES, TOO_LARGE } from "./lookup.ts";

/** Room for UTF-16, with its mark and a line ending. */
const MAX_FILE_BYTES = 2 * MAX_SECRET_BYTES + 6;

/** Without the byte order mark and the one line ending that editors add. */
export async function readSecretFile(path: string): Promise<Lookup> {
  let bytes: Buffer;
  try {
    // Opening a pipe would wait for ever.
    if (!(await stat(path)).isFile()) return { fault: "is not in a regular file" };
    bytes = await buffer(createReadStream(path, { end: MAX_FILE_BYTES }));
  } catch {
    return { fault: "is in a file that is missing on this worker, or that it may not read" };
  }
  if (bytes.length > MAX_FILE_BYTES) return TOO_LARGE;
  const text = legacyHookDecode(bytes);
  return text.includes("\uFFFD") ? { fault: "is in a file that is not text" } : { value: text.replace(/\r?\n$/, "") };
}
