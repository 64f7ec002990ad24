import { existsSync } from "node:fs";
import { readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { code } from "../domain/text/text.ts";
import { parseJson } from "../protocol/json.ts";

const FILE = "instance.json";

/** The password of a private Redis, and the last server that was started on its directory. */
const RedisRecord = z.object({
  version: z.literal(1),
  password: z.string().regex(/^[0-9a-f]{64}$/),
  port: z.int().min(1).max(65_535),
  pid: z.int().positive(),
});
export type RedisRecord = z.infer<typeof RedisRecord>;

export async function readRecord(directory: string): Promise<RedisRecord | undefined> {
  const file = join(directory, FILE);
  if (!existsSync(file)) return undefined;
  const record = parseJson(RedisRecord, await readFile(file, "utf8"));
  if (record !== undefined) return record;
  throw new Error(
    `${code(file)} is damaged, or from a newer Planlock. ` +
      "Make sure that no Redis is running on that directory, then delete the file; the data is kept.",
  );
}

export async function writeRecord(directory: string, record: RedisRecord): Promise<void> {
  const file = join(directory, FILE);
  await writeFile(`${file}.new`, JSON.stringify(record), { mode: 0o600, flush: true });
  await rename(`${file}.new`, file);
}
