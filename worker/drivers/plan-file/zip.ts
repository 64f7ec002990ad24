import { inflateRawSync } from "node:zlib";

const END = { signature: 0x06054b50, bytes: 22 };
const ENTRY = { signature: 0x02014b50, bytes: 46 };
const LOCAL_HEADER_BYTES = 30;
const ZIP64_LOCATOR = { signature: 0x07064b50, bytes: 20 };
const [STORED, DEFLATED] = [0, 8];

/**
 * The entries of a zip, each unpacked when it is called, up to `maxBytes` in all. It throws for any layout but the one
 * that the binaries write. A zip library would accept comments, gaps, repeated names and second directories, with which
 * one file can hold one plan for the library and another for the binary.
 */
export function zipEntries(zip: Buffer, maxBytes: number): Map<string, () => Buffer> {
  const end = zip.length - END.bytes;
  const [count, size, start] = [zip.readUInt16LE(end + 10), zip.readUInt32LE(end + 12), zip.readUInt32LE(end + 16)];
  const isPlain =
    zip.readUInt32LE(end) === END.signature &&
    zip.readUInt16LE(end + 20) === 0 &&
    start + size === end &&
    zip.readUInt32LE(end - ZIP64_LOCATOR.bytes) !== ZIP64_LOCATOR.signature;
  if (!isPlain) throw new Error("The zip does not end with its directory.");

  const entries = new Map<string, () => Buffer>();
  let left = maxBytes;
  for (let at = start; at !== end;) {
    if (zip.readUInt32LE(at) !== ENTRY.signature) throw new Error("The zip's directory has a gap.");
    const [method, packed, bytes] = [zip.readUInt16LE(at + 10), zip.readUInt32LE(at + 20), zip.readUInt32LE(at + 24)];
    const [nameEnd, header] = [at + ENTRY.bytes + zip.readUInt16LE(at + 28), zip.readUInt32LE(at + 42)];
    const name = zip.toString("utf8", at + ENTRY.bytes, nameEnd);
    if (entries.has(name)) throw new Error("The zip has a name twice.");
    entries.set(name, () => {
      if ((left -= bytes) < 0) throw new Error("The zip unpacks to too much.");
      const from = header + LOCAL_HEADER_BYTES + zip.readUInt16LE(header + 26) + zip.readUInt16LE(header + 28);
      const data = zip.subarray(from, from + packed);
      const content = method === DEFLATED ? inflateRawSync(data, { maxOutputLength: bytes + 1 }) : data;
      if ((method !== STORED && method !== DEFLATED) || from + packed > start || content.length !== bytes) {
        throw new Error("An entry of the zip is not as its directory says.");
      }
      return content;
    });
    at = nameEnd + zip.readUInt16LE(at + 30) + zip.readUInt16LE(at + 32);
  }
  if (entries.size !== count) throw new Error("The zip miscounts its entries.");
  return entries;
}
