import { lstat, readlink, rm, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { create, extract } from "tar";
import { z } from "zod";
import { MAX_BUNDLE_BYTES } from "../../src/bundles/artifacts.ts";
import type { Checked } from "../../src/core/problem.ts";
import { RUN_NAME, runPaths } from "./run-paths.ts";
import { type Snapshot, takeSnapshot } from "./snapshot.ts";

export const MAX_UNPACKED_BYTES = 1024 * 1024 * 1024;

function isBundlePath(path: string): boolean {
  const spelling = /^(plan$|tree\/|data\/modules(\/|$))/;
  return spelling.test(path) && path.split("/").every((part) => part !== "..");
}

const BundlePath = z.string().refine(isBundlePath);

/** A bundle is one line of JSON, then a gzipped tar of the files and directories that are new or changed. */
const Manifest = z.object({
  v: z.literal(1),
  /** The name of the plan's run directory, which the apply takes too. */
  directory: z.string().regex(RUN_NAME),
  /** Deleted or changed. These go first, so that nothing is written through what the checkout had there. */
  removed: z.array(BundlePath),
  /** Made last, so that nothing is written through them either. */
  links: z.array(z.object({ path: BundlePath, target: z.string() })),
});

export interface Bundle {
  manifest: z.infer<typeof Manifest>;
  archive: Buffer;
}

function tooLarge(limit: number, measure: string): Checked<never> {
  const summary = `The plan, its modules and the files that it generated exceed ${limit / 2 ** 20} MiB ${measure}.`;
  const remedy = "Build large artifacts elsewhere and refer to them by address, or split the stack.";
  return { ok: false, problems: [{ summary, remedy }] };
}

/** Packs the plan file with all that differs from `before`, a snapshot of the fresh checkout. */
export async function packBundle(directory: string, before: Snapshot): Promise<Checked<Buffer>> {
  const paths = runPaths(directory);
  const after = await takeSnapshot(paths);
  const changed = [...after].filter(([path, entry]) => before.get(path)?.stamp !== entry.stamp);
  if (changed.reduce((sum, [, entry]) => sum + entry.bytes, 0) > MAX_UNPACKED_BYTES) {
    return tooLarge(MAX_UNPACKED_BYTES, "before compression");
  }
  // `tar` would unpack such a file under another name.
  if (changed.some(([path]) => path.includes("\n"))) {
    const summary = "A module or a file that the plan generated has a line break in its name.";
    return { ok: false, problems: [{ summary, remedy: "Rename it. `trimspace()` removes a stray one." }] };
  }
  const removed = [...before].filter(([path, entry]) => after.get(path)?.stamp !== entry.stamp).map(([path]) => path);
  const links: Bundle["manifest"]["links"] = [];
  const archived: string[] = [];
  for (const [path, entry] of changed) {
    if (entry.kind === "link") links.push({ path, target: await readlink(join(paths.root, path)) });
    else archived.push(path);
  }

  const header = Buffer.from(`${JSON.stringify(Manifest.parse({ v: 1, directory, removed, links }))}\n`);
  const chunks: Buffer[] = [header];
  let bytes = header.length;
  // One file at a time: with several under way, `tar` can deadlock on hard links.
  const packing = create({ cwd: paths.root, gzip: true, noDirRecurse: true, strict: true, jobs: 1 }, archived);
  for await (const chunk of packing) {
    bytes += chunk.length;
    // The stream is read to its end even so: one that is left half way keeps its files open.
    if (bytes <= MAX_BUNDLE_BYTES) chunks.push(chunk);
  }
  if (bytes > MAX_BUNDLE_BYTES) return tooLarge(MAX_BUNDLE_BYTES, "after compression");
  return { ok: true, value: Buffer.concat(chunks) };
}

/** Undefined for a format that this version does not know. */
export function parseBundle(bytes: Buffer): Bundle | undefined {
  const headerEnd = bytes.indexOf("\n");
  try {
    const manifest = Manifest.parse(JSON.parse(bytes.subarray(0, headerEnd).toString()));
    return { manifest, archive: bytes.subarray(headerEnd + 1) };
  } catch {
    return undefined;
  }
}

async function hasRealParents(root: string, path: string): Promise<boolean> {
  const parent = dirname(path);
  if (parent === ".") return true;
  if (!(await hasRealParents(root, parent))) return false;
  return (await lstat(join(root, parent)).catch(() => undefined))?.isDirectory() ?? false;
}

/** Turns a fresh checkout into what the plan left behind. No step follows a symlink. */
export async function unpackBundle({ manifest, archive }: Bundle): Promise<void> {
  const { root } = runPaths(manifest.directory);
  for (const path of manifest.removed) {
    if (await hasRealParents(root, path)) await rm(join(root, path), { recursive: true, force: true });
  }
  await new Promise<void>((resolve, reject) => {
    const unpacking = extract({
      cwd: root,
      strict: true,
      preserveOwner: false,
      chmod: true,
      processUmask: 0,
      maxDecompressionRatio: Infinity,
      filter: isBundlePath,
    });
    unpacking.on("error", reject).on("close", resolve).end(archive);
  });
  for (const { path, target } of manifest.links) {
    if (!(await hasRealParents(root, path))) throw new Error("A link in the bundle lies under another link.");
    await symlink(target, join(root, path));
  }
}
