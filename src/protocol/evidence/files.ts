import { mkdir, mkdtemp, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, posix } from "node:path";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { create, Parser, type ReadEntry } from "tar";
import { refusal, type Checked } from "../../domain/text/problem.ts";
import { code, messageOf, shorten } from "../../domain/text/text.ts";
import { type Manifest, SUMS_FILE, type EvidenceFiles } from "./format.ts";
import { parsePublicKeys, verifyEvidence } from "./signature.ts";

// An export on disk. Reading and writing throw errors that are fit to print.

const ARCHIVE = /\.(tar\.gz|tgz)$/i;
/** An export is two logs of at most 4 MiB, and some JSON. */
const MAX_BYTES = 64 * 1024 * 1024;
const BLOCK_BYTES = 512;
const MAX_FILES = 100;
const TOO_LARGE = `It has more than ${MAX_FILES} files or ${MAX_BYTES / 1024 / 1024} MiB, which no export has.`;

function added(name: string): Error {
  return new Error(`${code(shorten(name, 120))} was added, or is no longer a plain file.`);
}

/** Logs can quote values, so only the owner may read them. */
async function writeDirectory(path: string, files: EvidenceFiles): Promise<void> {
  await mkdir(path, { recursive: true, mode: 0o700 });
  if ((await readdir(path)).length > 0) throw new Error("The directory is not empty.");
  for (const [name, content] of files) await writeFile(join(path, name), content, { mode: 0o600, flag: "wx" });
}

/** An archive holds one directory, named `folder`. Nothing is ever overwritten. */
export async function writeEvidence(path: string, folder: string, files: EvidenceFiles): Promise<void> {
  if (!ARCHIVE.test(path)) return writeDirectory(path, files);
  const scratch = await mkdtemp(join(tmpdir(), "planlock-evidence-"));
  try {
    await writeDirectory(join(scratch, folder), files);
    const packed = await buffer(create({ cwd: scratch, gzip: true, portable: true }, [folder]));
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, packed, { mode: 0o600, flag: "wx" });
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function readDirectory(path: string): Promise<EvidenceFiles> {
  const entries = await readdir(path, { withFileTypes: true });
  const files = new Map<string, Buffer>();
  let bytes = 0;
  for (const entry of entries) {
    if (!entry.isFile()) throw added(entry.name);
    bytes += (await stat(join(path, entry.name))).size;
    if (bytes > MAX_BYTES || entries.length > MAX_FILES) throw new Error(TOO_LARGE);
    files.set(entry.name, await readFile(join(path, entry.name)));
  }
  return files;
}

async function inflate(path: string): Promise<Buffer> {
  if ((await stat(path)).size > MAX_BYTES) throw new Error(TOO_LARGE);
  try {
    return gunzipSync(await readFile(path), { maxOutputLength: MAX_BYTES, chunkSize: 1024 * 1024 });
  } catch (error) {
    throw error instanceof RangeError ? new Error(TOO_LARGE) : error;
  }
}

/** Nothing is unpacked. A name that comes twice is refused, since `tar` would keep the one that was not checked. */
async function readArchive(path: string): Promise<EvidenceFiles> {
  const tar = await inflate(path);
  if (tar[0] === 0x1f || tar[0] === 0x28) throw new Error("It is compressed twice.");
  const members: { name: string; type: string; chunks: Buffer[] }[] = [];
  await new Promise((resolve, reject) => {
    const take = (entry: ReadEntry): void => {
      const chunks: Buffer[] = [];
      members.push({ name: posix.normalize(entry.path).replace(/\/$/, ""), type: entry.type, chunks });
      entry.on("data", (chunk: Buffer) => chunks.push(chunk));
    };
    const parser = new Parser({ strict: true, onReadEntry: take });
    parser.on("ignoredEntry", (entry: ReadEntry) => reject(added(entry.path)));
    let offset = 0;
    // Some tools read on past an archive's end, and would unpack what was never checked.
    parser.once("nullBlock", () => {
      if (!tar.subarray(offset).equals(Buffer.alloc(tar.length - offset))) reject(new Error("Something was appended."));
    });
    parser.on("error", reject).on("end", resolve);
    for (; offset < tar.length; offset += BLOCK_BYTES) parser.write(tar.subarray(offset, offset + BLOCK_BYTES));
    offset = tar.length;
    parser.end();
  });
  if (members.length > MAX_FILES) throw new Error(TOO_LARGE);
  const folder = posix.dirname(members.find(({ name }) => posix.basename(name) === SUMS_FILE)?.name ?? ".");
  const files = new Map<string, Buffer>();
  for (const { name, type, chunks } of members) {
    if (type === "Directory" && (name === folder || name === ".")) continue;
    if (type !== "File" || posix.dirname(name) !== folder || files.has(posix.basename(name))) throw added(name);
    files.set(posix.basename(name), Buffer.concat(chunks));
  }
  return files;
}

export async function readEvidence(path: string): Promise<EvidenceFiles> {
  if ((await stat(path)).isDirectory()) return readDirectory(path);
  if (!ARCHIVE.test(path)) throw new Error("It is neither a directory nor a `.tar.gz`.");
  return readArchive(path);
}

/** Needs no server and no setting. A key that lies inside the export makes it fail, as any added file does. */
export async function checkEvidence(path: string, keyFile: string): Promise<Checked<Manifest>> {
  const remedy =
    "Name the file that the operator made with `planlock evidence key`, and gave you apart from the export.";
  let pem: Buffer;
  try {
    pem = await readFile(keyFile);
  } catch (error) {
    return refusal(`The key cannot be read: ${messageOf(error)}`, remedy);
  }
  const keys = parsePublicKeys(legacyHookDecode(pem));
  if (keys.length === 0) return refusal(`${code(keyFile)} holds no Ed25519 public key.`, remedy);
  try {
    return verifyEvidence(await readEvidence(path), keys);
  } catch (error) {
    return refusal(`${code(path)} is not an intact export: ${messageOf(error)}`, "");
  }
}
