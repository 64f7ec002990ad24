import { createGunzip } from "node:zlib";
import { Parser, type ReadEntry } from "tar";
import { errorCode } from "../faults.ts";
import { MIB, type PackageLimits, SMALLER_REMEDY } from "./limits.ts";
import { PackageRefused } from "./refusal.ts";

/** An entry's header and padding, with an extended header for a long name or a file's attributes. */
const OVERHEAD_BYTES = 4096;

export function tooLargeUnpacked({ unpackedBytes }: PackageLimits): PackageRefused {
  return new PackageRefused(`The package unpacks to more than ${unpackedBytes / MIB} MiB.`, SMALLER_REMEDY);
}

export function tooManyEntries({ entries }: PackageLimits): PackageRefused {
  return new PackageRefused(`The package has more than ${entries.toLocaleString("en-US")} entries.`, SMALLER_REMEDY);
}

function unreadable(): PackageRefused {
  return new PackageRefused(
    "The package is not a gzipped tar archive, or is damaged.",
    "Point `source.url` at a .tgz, such as `tar -czf` or `git archive --format=tgz` makes.",
  );
}

/**
 * Shows each entry to `visit`, which may listen for its data. The library only parses: it writes nothing, and sees
 * no more bytes than the limits allow.
 */
export async function readArchive(
  archive: Buffer,
  limits: PackageLimits,
  visit: (entry: ReadEntry, index: number) => void,
  signal: AbortSignal,
): Promise<void> {
  const parser = new Parser({ strict: true, brotli: false, zstd: false });
  let entries = 0;
  let declared = 0;
  const onEntry = (entry: ReadEntry): void => {
    if (entry.meta) throw unreadable();
    if ((entries += 1) > limits.entries) throw tooManyEntries(limits);
    if ((declared += entry.size) > limits.unpackedBytes) throw tooLargeUnpacked(limits);
    visit(entry, entries);
    entry.resume();
  };
  parser.on("entry", onEntry);
  parser.on("ignoredEntry", onEntry);
  // The parser would hoard whatever follows the end.
  let ended = false;
  parser.on("eof", () => (ended = true));
  parser.on("error", () => {
    throw unreadable();
  });

  const chunks: AsyncIterable<Buffer> = createGunzip({ chunkSize: 256 * 1024 }).end(archive);
  let bytes = 0;
  try {
    for await (const chunk of chunks) {
      signal.throwIfAborted();
      // The parser would unzip a second layer by itself, uncounted.
      if (bytes === 0 && chunk[0] === 0x1f) throw unreadable();
      if ((bytes += chunk.length) > limits.unpackedBytes + limits.entries * OVERHEAD_BYTES) {
        throw tooLargeUnpacked(limits);
      }
      parser.write(chunk);
      if (ended) break;
    }
  } catch (error) {
    throw errorCode(error)?.startsWith("Z_") ? unreadable() : error;
  }
  parser.end();
}
