import { lstat, mkdir, readlink, realpath, rm, symlink } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { type Duplex, pipeline, Readable } from "node:stream";
import { createGunzip, createGzip } from "node:zlib";
import { extract, ReadEntry } from "tar";
import { z } from "zod";
import type { Checked } from "../../src/domain/text/problem.ts";
import { parseJson } from "../../src/protocol/json.ts";
import { NamedPaths } from "../run-directory/named-paths.ts";
import type { RunDirectory } from "../run-directory/run-directory.ts";
import { asSeen, isCheckoutName, RUN_NAME, type RunPaths, runPaths } from "../run-directory/run-paths.ts";
import { digestOf } from "../run-directory/untrusted.ts";
import { archive } from "./archive.ts";
import { bundleContents, type Contents } from "./contents.ts";
import { namedInHome } from "./home-files.ts";
import { isLeftOut, type Snapshot } from "./snapshot.ts";

const ZLIB = { chunkSize: 256 * 1024 };

function isBundlePath(path: string): boolean {
  const spelling = /^(plan$|(work|tree|home|tmp|slash-tmp)\/|data\/modules(\/|$))/;
  return spelling.test(path) && path.split("/").every((part) => !["", ".", ".."].includes(part));
}

function treeOf({ directory, checkout }: { directory: string; checkout: string | null }): string {
  const { root, tree } = runPaths(directory, checkout);
  return relative(root, tree);
}

/** A bundle is one line of JSON, then a gzipped tar of the files and directories that are new or changed. */
const Manifest = z
  .object({
    v: z.literal([1, 2]),
    /** The name under which the plan saw its run directory, which the apply takes too. */
    directory: z.string().regex(RUN_NAME),
    /** The name of the checkout. Version 1 has none, and another layout. */
    checkout: z.string().refine(isCheckoutName).nullable().default(null),
    /** Deleted or changed. These go first, so that nothing is written through what the checkout had there. */
    removed: z.array(z.string().refine(isBundlePath)),
    /** Made last, so that nothing is written through them either. */
    links: z.array(z.object({ path: z.string().refine(isBundlePath), target: z.string() })),
    /** The SHA-256 of each file that the plan wrote elsewhere on its machine, which the apply has to find there. */
    elsewhere: z.record(z.string(), z.string()).default({}),
    /** What the plan was given for its `secret_vars` that are not ephemeral. No run can see or write a manifest. */
    secretVars: z.record(z.string(), z.string()).default({}),
    /** The SHA-256 of the plan whose changes were shown, once decrypted. Release 0.1.0 did not write it. */
    shownPlan: z.string().optional(),
  })
  .refine(({ v, checkout }) => (v === 1) === (checkout === null))
  .refine((manifest) => {
    const tree = treeOf(manifest);
    return manifest.links.every(
      ({ path }) => !["plan", "data/modules", tree].includes(path) && !isLeftOut(path, "link", tree),
    );
  });

export interface Bundle {
  manifest: z.infer<typeof Manifest>;
  archive: () => AsyncIterable<Buffer>;
}

/** An error on either side reaches the reader, and a reader that stops early closes the source. */
function through(source: AsyncIterable<Buffer>, transform: Duplex): AsyncIterable<Buffer> {
  return pipeline(Readable.from(source, { objectMode: false }), transform, () => {});
}

/** `make` adds those that are missing, such as a data directory that was there before the plan's first command. */
async function hasRealParents(root: string, path: string, make = false): Promise<boolean> {
  const parent = dirname(path);
  if (parent === ".") return true;
  if (!(await hasRealParents(root, parent, make))) return false;
  if (make) await mkdir(join(root, parent)).catch(() => {});
  return (await lstat(join(root, parent)).catch(() => undefined))?.isDirectory() ?? false;
}

/**
 * Packs the plan file with all that differs from `before`, a snapshot of the fresh checkout. `json` is what `show
 * -json` printed. Files are read as the result is, and nothing of the run may be alive by then.
 */
export async function packPlan(
  { paths, sandboxSession }: RunDirectory,
  before: Snapshot,
  { json, ...facts }: { secretVars: Readonly<Record<string, string>>; shownPlan?: string | undefined; json: string },
): Promise<Checked<AsyncIterable<Buffer> & Pick<Contents, "after">>> {
  const named = new NamedPaths(json, asSeen(paths, paths.home));
  const outside = (await sandboxSession?.collect(named)) ?? { ok: true, value: [] };
  if (!outside.ok) return outside;
  const inHome = namedInHome(paths, named);
  if (!inHome.ok) return inHome;
  const contents = await bundleContents(paths, before, inHome.value);
  if (!contents.ok) return contents;
  const { changed, removed, after } = contents.value;
  const root = join(await realpath(dirname(paths.root)), basename(paths.root));
  const links: Bundle["manifest"]["links"] = [];
  for (const [path, { kind }] of changed) {
    if (kind === "link") links.push({ path, target: await readlink(join(root, path)) });
  }
  const elsewhere: Record<string, string> = {};
  for (const path of outside.value) elsewhere[path] = (await digestOf(path)) ?? "";
  const place = { directory: basename(paths.seenRoot), checkout: basename(paths.tree) };
  const manifest = Manifest.parse({ v: 2, ...place, removed, links, elsewhere, ...facts });
  const archived = changed.filter(([, { kind }]) => kind !== "link");

  async function* pack(): AsyncIterable<Buffer> {
    yield Buffer.from(`${JSON.stringify(manifest)}\n`);
    yield* through(archive(root, archived), createGzip(ZLIB));
  }
  return { ok: true, value: Object.assign(pack(), { after }) };
}

async function* skip(content: AsyncIterable<Buffer>, bytes: number): AsyncIterable<Buffer> {
  let left = bytes;
  for await (const chunk of content) {
    if (chunk.length > left) yield chunk.subarray(left);
    left = Math.max(0, left - chunk.length);
  }
}

/** Undefined for a format that this version does not know. Each call of `read` starts at the first byte. */
export async function parseBundle(read: () => AsyncIterable<Buffer>): Promise<Bundle | undefined> {
  const pieces: Buffer[] = [];
  for await (const chunk of read()) {
    const end = chunk.indexOf("\n");
    pieces.push(end === -1 ? chunk : chunk.subarray(0, end));
    if (end !== -1) break;
  }
  const line = Buffer.concat(pieces);
  const manifest = parseJson(Manifest, line.toString());
  return manifest && { manifest, archive: () => skip(read(), line.length + 1) };
}

function isUnpacked(path: string, entry: unknown, tree: string): boolean {
  if (!(entry instanceof ReadEntry) || (entry.type !== "File" && entry.type !== "Directory")) return false;
  const kind = entry.type === "File" ? "file" : "directory";
  return isBundlePath(path) && !isLeftOut(path, kind, tree) && (entry.mode ?? 0) <= 0o777;
}

/** Turns a fresh checkout into what the plan left behind. No step follows a symlink. */
export async function unpackBundle({ manifest, archive: read }: Bundle, { root }: RunPaths): Promise<void> {
  const tree = treeOf(manifest);
  for (const path of manifest.removed) {
    if (await hasRealParents(root, path)) await rm(join(root, path), { recursive: true, force: true });
  }
  // Synchronous, a chunk at a time: otherwise `tar` takes input faster than it writes, and goes on after an error.
  const unpacking = extract({
    sync: true,
    cwd: root,
    strict: true,
    preserveOwner: false,
    chmod: true,
    processUmask: 0,
    maxDepth: Infinity,
    filter: (path, entry) => isUnpacked(path, entry, tree),
  });
  for await (const chunk of through(read(), createGunzip(ZLIB))) unpacking.write(chunk);
  unpacking.end();
  for (const { path, target } of manifest.links) {
    if (!(await hasRealParents(root, path, true))) throw new Error("A link in the bundle lies under another link.");
    await symlink(target, join(root, path));
  }
}
