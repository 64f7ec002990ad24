import { createWriteStream } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { code, messageOf, shorten } from "../../src/domain/text/text.ts";
import { errorCode } from "../faults.ts";
import { DownloadRefused } from "./failures.ts";
import { getFile, type Resource } from "./resource.ts";

const MAX_UNPACKED_BYTES = 2 ** 30;
const MAX_FILES = 10_000;
const FILE_TYPE = 0o170000;
const REGULAR_FILE = 0o100000;

export const TAMPERED_REMEDY = "Nothing of it was kept. Find out who changed it before you trust that release.";

export interface Asset {
  name: string;
  file: Resource;
  sums: Resource;
}

/** The lines of `sha256sum`, in its text or its binary mode. A name that has two checksums has none. */
export function listedSums(sums: string): Map<string, string> {
  const [listed, doubtful] = [new Map<string, string>(), new Set<string>()];
  for (const [, sum = "", name = ""] of sums.matchAll(/^\uFEFF?([0-9a-f]{64}) [ *]?(?:\.\/)?(.+?)\s*$/gim)) {
    if ((listed.get(name) ?? sum.toLowerCase()) !== sum.toLowerCase()) doubtful.add(name);
    listed.set(name, sum.toLowerCase());
  }
  for (const name of doubtful) listed.delete(name);
  return listed;
}

/** Saves the asset as `file`, and gives its SHA-256, which matches `listed`, the release's SHA256SUMS. */
export async function fetchAsset(
  asset: Asset,
  listed: ReadonlyMap<string, string>,
  file: string,
  signal: AbortSignal,
): Promise<string> {
  const expected = listed.get(asset.name);
  if (expected === undefined) {
    throw new DownloadRefused(`The release's SHA256SUMS has no checksum for ${code(asset.name)}.`, asset.file.remedy);
  }
  if ((await getFile(asset.file, file, signal)) === expected) return expected;
  throw new DownloadRefused(`${code(asset.name)} does not match the release's SHA256SUMS.`, TAMPERED_REMEDY);
}

/** Plain files only. The library refuses a name that leads outside, and an entry that is longer than it says. */
export async function unzip(asset: Asset, archive: string, directory: string, only?: string): Promise<string[]> {
  const { openPromise } = await import("yauzl");
  const names: string[] = [];
  let bytes = 0;
  try {
    const zip = await openPromise(archive);
    for await (const entry of zip.eachEntry()) {
      const { fileName: name, externalFileAttributes: attributes } = entry;
      if (name.endsWith("/") || (only !== undefined && name !== only)) continue;
      if (![0, REGULAR_FILE].includes((attributes >>> 16) & FILE_TYPE)) throw new Error("it holds a link");
      if (names.push(name) > MAX_FILES) throw new Error("it holds more than 10,000 files");
      if ((bytes += entry.uncompressedSize) > MAX_UNPACKED_BYTES) throw new Error("it holds more than 1 GiB");
      await mkdir(dirname(join(directory, name)), { recursive: true });
      await pipeline(await zip.openReadStreamPromise(entry), createWriteStream(join(directory, name), { flags: "wx" }));
    }
  } catch (error) {
    if (errorCode(error) === "ENOSPC") throw error;
    const why = errorCode(error) ?? shorten(messageOf(error), 200);
    throw new DownloadRefused(`${code(asset.name)} cannot be unpacked: ${code(why)}.`, asset.file.remedy);
  }
  return names;
}
