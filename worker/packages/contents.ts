import { posix } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { ReadEntry } from "tar";
import { readArchive, tooLargeUnpacked, tooManyEntries } from "./archive.ts";
import type { PackageLimits } from "./limits.ts";
import { PackageRefused, quoted } from "./refusal.ts";

export type Member =
  | { kind: "directory" }
  /** `index` is that of the entry with its data, which for a hard link is an earlier one. */
  | { kind: "file"; index: number; bytes: number; executable: boolean }
  | { kind: "link"; target: string };

/** By path, parents first. Every parent is there, and is a directory. */
export type Contents = ReadonlyMap<string, Member>;

const MAX_PATH_BYTES = 768;
const MAX_NAME_BYTES = 255;
const MAX_LINK_STEPS = 256;

/** What macOS adds, and what lay in the packer's working directory. Git would obey a `.git` that it found. */
const LEFT_OUT = /^(\._.*|\.DS_Store|__MACOSX|\.git|\.terraform)$/is;

function refusal(name: string, predicate: string): PackageRefused {
  const remedy = "Pack it again from inside its directory, with only files, directories and links that stay within it.";
  return new PackageRefused(`The package's entry ${quoted(name)} ${predicate}.`, remedy);
}

/** Undefined for a path that is absolute or climbs. The top is the empty list. */
function partsOf(path: string): string[] | undefined {
  const parts = path.split("/").filter((part) => part !== "" && part !== ".");
  return path.startsWith("/") || parts.includes("..") ? undefined : parts;
}

function isWritable(path: string): boolean {
  const fits = (part: string): boolean => Buffer.byteLength(part) <= MAX_NAME_BYTES;
  return Buffer.byteLength(path) <= MAX_PATH_BYTES && !path.includes("\0") && path.split("/").every(fits);
}

function memberOf(entry: ReadEntry, index: number, earlier: Contents): Member {
  const { path, linkpath = "" } = entry;
  switch (entry.type) {
    case "File":
    case "OldFile":
    case "ContiguousFile":
      return { kind: "file", index, bytes: entry.size, executable: ((entry.mode ?? 0) & 0o100) !== 0 };
    case "Directory":
    case "GNUDumpDir":
      return { kind: "directory" };
    case "SymbolicLink":
      if (!isWritable(linkpath)) throw refusal(path, "links to a name that is too long or is invalid");
      return { kind: "link", target: linkpath };
    case "Link": {
      const original = earlier.get(partsOf(linkpath)?.join("/") ?? "");
      if (original === undefined || original.kind === "directory") {
        throw refusal(path, "is a hard link to something that is not a file of the package");
      }
      return original;
    }
    default:
      throw refusal(path, "is a device, a pipe or another special file");
  }
}

/** Where a link leads from the top, as the system would follow it: `a/..` is not `.` when `a` is a link too. */
function destinationOf(link: string, contents: Contents): string {
  const reached: string[] = [];
  const ahead = link.split("/");
  let steps = 0;
  for (let part = ahead.shift(); part !== undefined; part = ahead.shift()) {
    if ((steps += 1) > MAX_LINK_STEPS) throw refusal(link, "is a link that leads in a circle, or too far");
    if (part === "" || part === ".") continue;
    if (part === "..") {
      if (reached.pop() === undefined) throw refusal(link, "is a link that leads out of the package");
      continue;
    }
    const path = [...reached, part].join("/");
    if (path.length > MAX_PATH_BYTES) throw refusal(link, "links to a name that is too long or is invalid");
    const member = contents.get(path);
    if (member?.kind !== "link") reached.push(part);
    else if (member.target.startsWith("/")) throw refusal(link, "is a link that leads out of the package");
    else ahead.unshift(...member.target.split("/"));
  }
  return reached.join("/");
}

/** Reads the whole archive and writes nothing. In the result, a link's target is its destination from the top. */
export async function listContents(archive: Buffer, limits: PackageLimits, signal: AbortSignal): Promise<Contents> {
  const contents = new Map<string, Member>();
  let bytes = 0;

  function addDirectory(path: string, name: string): void {
    const kind = path === "." ? "directory" : contents.get(path)?.kind;
    if (kind === "directory") return;
    if (kind !== undefined) throw refusal(name, `would be written through the ${kind} ${quoted(path)}`);
    addDirectory(posix.dirname(path), name);
    contents.set(path, { kind: "directory" });
  }

  function add(entry: ReadEntry, index: number): void {
    const parts = partsOf(entry.path);
    if (parts === undefined) throw refusal(entry.path, "leads out of the package");
    if (parts.length === 0 || parts.some((part) => LEFT_OUT.test(part))) return;
    const path = parts.join("/");
    if (!isWritable(path)) throw refusal(entry.path, "has a name that is too long or is invalid");
    const member = memberOf(entry, index, contents);
    addDirectory(member.kind === "directory" ? path : posix.dirname(path), entry.path);
    // A later file replaces an earlier one, as after `tar --append`.
    const before = contents.get(path)?.kind ?? member.kind;
    if (before !== member.kind) throw refusal(entry.path, `is both a ${before} and a ${member.kind}`);
    contents.set(path, member);
    // Hard links become copies, and parents need no entry, so the archive's own counts can fall short.
    if (member.kind === "file" && (bytes += member.bytes) > limits.unpackedBytes) throw tooLargeUnpacked(limits);
    if (contents.size > limits.entries) throw tooManyEntries(limits);
  }

  await readArchive(archive, limits, add, signal);
  const resolved = new Map(contents);
  for (const [path, { kind }] of contents) {
    if (kind !== "link") continue;
    resolved.set(path, { kind, target: destinationOf(path, contents) });
    // Following a long chain takes a while, and must not hold up the worker's heartbeats.
    await setImmediate(undefined, { signal });
  }
  return resolved;
}
