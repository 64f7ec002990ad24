import { createHash } from "node:crypto";
import { z } from "zod";

/**
 * A backup is gzipped lines of JSON: a header, each table's name and then its rows, and an end with the hash of all
 * before it. It is a stored format, the same for both databases, and every later release must open it.
 */

export const FORMAT = 1;
/** How every backup begins, whatever its format. */
export const MAGIC = '{"planlockBackup":';

export const Header = z.object({
  planlockBackup: z.int(),
  release: z.string(),
  takenAt: z.iso.datetime(),
  /** Those that the database had. The rows fit the tables as the last of them left them. */
  migrations: z.array(z.string()),
});
export type Header = z.infer<typeof Header>;

export type Value = string | number | Uint8Array | null;

export type Item = { kind: "table"; name: string; columns: string[] } | { kind: "row"; values: Value[] };

const TableLine = z.object({ table: z.string(), columns: z.array(z.string()) });
const EndLine = z.object({ sha256: z.string() });
const Bytes = z.object({ base64: z.string() }).transform(({ base64 }) => Buffer.from(base64, "base64"));
const RowLine = z.array(z.union([z.string(), z.number(), z.null(), Bytes]));

export function parseLine(line: string): Item | { kind: "end"; sha256: string } {
  const json: unknown = JSON.parse(line);
  if (Array.isArray(json)) return { kind: "row", values: RowLine.parse(json) };
  const table = TableLine.safeParse(json).data;
  return table ? { kind: "table", name: table.table, columns: table.columns } : { kind: "end", ...EndLine.parse(json) };
}

function stored(value: Value): unknown {
  if (!(value instanceof Uint8Array)) return value;
  return { base64: Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64") };
}

/** Lines are handed on in pieces of about this size, since a stream pays for each piece. */
const PIECE_CHARACTERS = 256 * 1024;

export async function* textOf(header: Header, items: AsyncIterable<Item>): AsyncGenerator<string> {
  const hash = createHash("sha256");
  let piece = `${JSON.stringify(Header.parse(header))}\n`;
  for await (const item of items) {
    const line = item.kind === "row" ? item.values.map(stored) : { table: item.name, columns: item.columns };
    piece += `${JSON.stringify(line)}\n`;
    if (piece.length < PIECE_CHARACTERS) continue;
    hash.update(piece);
    yield piece;
    piece = "";
  }
  yield `${piece}${JSON.stringify({ sha256: hash.update(piece).digest("hex") })}\n`;
}
