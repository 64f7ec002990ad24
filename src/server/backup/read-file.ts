import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { z } from "zod";
import { code, messageOf } from "../../domain/text/text.ts";
import { FORMAT, Header, MAGIC, parseLine, type Item } from "./format.ts";
import { unknownMigration } from "./layout.ts";

const MAX_LINE_BYTES = 256 * 1024 * 1024;
const NEWLINE = 10;

const CAUSES = {
  foreign: "is not a backup of Planlock's. Give a file that `planlock backup` wrote, and do not unpack it.",
  cut: "is cut short. Copy it again, or use another backup.",
  damaged: "is damaged. Copy it again, or use another backup.",
};

export class BadBackup extends Error {
  constructor(file: string, cause: keyof typeof CAUSES | { newer: string }) {
    const why =
      typeof cause === "string"
        ? CAUSES[cause]
        : `was written by a newer release of Planlock: it has ${cause.newer}. Restore it with that release.`;
    super(`${code(file)} ${why}`);
  }
}

const Coded = z.object({ code: z.string() });

/** Each with its line end. */
async function* linesOf(file: string): AsyncGenerator<Buffer> {
  let [pending, bytes, began]: [Buffer[], number, boolean] = [[], 0, false];
  try {
    const chunks: AsyncIterable<Buffer> = pipeline(
      createReadStream(file),
      createGunzip({ chunkSize: 1 << 18 }),
      () => {},
    );
    for await (let chunk of chunks) {
      if (!began && !MAGIC.startsWith(chunk.toString("utf8", 0, MAGIC.length))) throw new BadBackup(file, "foreign");
      began = true;
      for (let end = chunk.indexOf(NEWLINE); end !== -1; end = chunk.indexOf(NEWLINE)) {
        const last = chunk.subarray(0, end + 1);
        yield pending.length === 0 ? last : Buffer.concat([...pending, last]);
        [pending, bytes, chunk] = [[], 0, chunk.subarray(end + 1)];
      }
      pending.push(chunk);
      if ((bytes += chunk.length) > MAX_LINE_BYTES) throw new BadBackup(file, "damaged");
    }
  } catch (error) {
    const name = Coded.safeParse(error).data?.code;
    if (name === undefined) throw error;
    if (name === "Z_BUF_ERROR") throw new BadBackup(file, "cut");
    if (name.startsWith("Z_")) throw new BadBackup(file, began || (await isGzip(file)) ? "damaged" : "foreign");
    throw new Error(`${code(file)} cannot be read (${messageOf(error)}).`, { cause: error });
  }
  if (bytes > 0) throw new BadBackup(file, "cut");
}

async function isGzip(file: string): Promise<boolean> {
  return Buffer.concat(await createReadStream(file, { end: 1 }).toArray()).toString("hex") === "1f8b";
}

function parsed<Value>(file: string, parse: () => Value): Value {
  try {
    return parse();
  } catch {
    throw new BadBackup(file, "damaged");
  }
}

/** Whether the file begins as a backup does, in any format. */
export async function looksLikeBackup(file: string): Promise<boolean> {
  try {
    for await (const _ of linesOf(file)) return true;
  } catch (error) {
    if (!(error instanceof BadBackup)) throw error;
  }
  return false;
}

export async function readHeader(file: string): Promise<Header> {
  for await (const line of linesOf(file)) {
    const json = parsed(file, (): unknown => JSON.parse(line.toString()));
    const { planlockBackup: format } = parsed(file, () => Header.pick({ planlockBackup: true }).parse(json));
    if (format > FORMAT) throw new BadBackup(file, { newer: `format ${format}` });
    const header = parsed(file, () => Header.parse(json));
    const unknown = unknownMigration(header.migrations);
    if (unknown !== undefined) throw new BadBackup(file, { newer: `the migration ${code(unknown)}` });
    return header;
  }
  throw new BadBackup(file, "cut");
}

/** It throws before it ends unless the whole file is as it was written. Until then, no item may be relied on. */
export async function* readItems(file: string): AsyncGenerator<Item> {
  const hash = createHash("sha256");
  let at: "header" | "items" | "end" = "header";
  for await (const line of linesOf(file)) {
    if (at === "end") throw new BadBackup(file, "damaged");
    const item: ReturnType<typeof parseLine> | undefined =
      at === "header" ? undefined : parsed(file, () => parseLine(line.toString()));
    at = item?.kind === "end" ? "end" : "items";
    if (item?.kind !== "end") hash.update(line);
    else if (item.sha256 !== hash.digest("hex")) throw new BadBackup(file, "damaged");
    if (item !== undefined && item.kind !== "end") yield item;
  }
  if (at !== "end") throw new BadBackup(file, "cut");
}
