import { randomBytes } from "node:crypto";
import { chmod, link, mkdir, readdir, readFile, readlink, rm, stat, symlink, truncate } from "node:fs/promises";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { MAX_UNPACKED_BYTES, packBundle, parseBundle, unpackBundle } from "../../../worker/workspace/bundle.ts";
import { RunDirectory } from "../../../worker/workspace/run-directory.ts";
import { takeSnapshot } from "../../../worker/workspace/snapshot.ts";
import { scratch, writeFiles } from "../support/bench.ts";

type Step = (root: string) => Promise<unknown>;

async function packed(checkOut: Step, plan: Step) {
  const directory = await RunDirectory.create([randomBytes(32)]);
  try {
    await checkOut(directory.paths.root);
    const before = await takeSnapshot(directory.paths);
    await writeFiles(directory.paths.root, { plan: "the plan" });
    await plan(directory.paths.root);
    return await packBundle(directory.name, before);
  } finally {
    await directory.remove();
  }
}

async function restore(bytes: Awaited<ReturnType<typeof packed>>, checkOut: Step): Promise<string> {
  if (!bytes.ok) throw new Error(bytes.problems[0]?.summary);
  const bundle = parseBundle(bytes.value)!;
  const directory = await RunDirectory.create([randomBytes(32)]);
  onTestFinished(() => directory.remove());
  expect(await directory.moveTo(bundle.manifest.directory)).toBe(true);
  await checkOut(directory.paths.root);
  await unpackBundle(bundle);
  return directory.paths.root;
}

it("restores what was created, changed and deleted, and no provider", async () => {
  const checkOut: Step = (root) =>
    writeFiles(root, { "tree/same": "1", "tree/edited": "1", "tree/gone/file": "1", "tree/kind": "1" });
  const long = `tree/${"é".repeat(100)}/@name with a space`;
  const bundle = await packed(checkOut, async (root) => {
    await rm(join(root, "tree/gone"), { recursive: true });
    await rm(join(root, "tree/kind"));
    await writeFiles(root, {
      "tree/edited": "2",
      "tree/kind/script": "2",
      "tree/zeros": "\0".repeat(8_000_000),
      [long]: "2",
      "data/modules/m/main.tf": "2",
      "data/modules/m/.git/config": "credentials",
      "data/providers/p": "large",
    });
    await chmod(join(root, "tree/kind/script"), 0o750);
    await link(join(root, "tree/edited"), join(root, "tree/hard"));
    await mkdir(join(root, "tree/empty"));
    await symlink("../same", join(root, "tree/kind/link"));
  });
  const root = await restore(bundle, checkOut);
  const read = (path: string) => readFile(join(root, path), "utf8");
  expect(await Promise.all(["plan", "tree/same", "tree/edited", "tree/hard", long].map(read))).toEqual([
    "the plan",
    "1",
    "2",
    "2",
    "2",
  ]);
  expect(await readdir(join(root, "tree"))).not.toContain("gone");
  expect(await readdir(join(root, "tree/empty"))).toEqual([]);
  expect((await stat(join(root, "tree/zeros"))).size).toBe(8_000_000);
  expect((await stat(join(root, "tree/kind/script"))).mode & 0o777).toBe(0o750);
  expect(await readlink(join(root, "tree/kind/link"))).toBe("../same");
  expect((await readdir(join(root, "data"), { recursive: true })).sort()).toEqual([
    "modules",
    "modules/m",
    "modules/m/main.tf",
  ]);
});

it("replaces a checkout's symlink rather than write through it", async () => {
  const outside = await scratch();
  const checkOut: Step = (root) => symlink(outside, join(root, "tree/build"));
  const bundle = await packed(checkOut, async (root) => {
    await rm(join(root, "tree/build"));
    await writeFiles(root, { "tree/build/out": "built" });
  });
  const root = await restore(bundle, checkOut);
  expect(await readFile(join(root, "tree/build/out"), "utf8")).toBe("built");
  expect(await readdir(outside)).toEqual([]);
});

it("fails, touching nothing outside, when the checkout has a symlink where the plan saw a directory", async () => {
  const outside = await scratch();
  await writeFiles(outside, { old: "theirs" });
  const bundle = await packed(
    (root) => writeFiles(root, { "tree/build/old": "1" }),
    (root) => writeFiles(root, { "tree/build/old": "22", "tree/build/new": "2" }),
  );
  await expect(restore(bundle, (root) => symlink(outside, join(root, "tree/build")))).rejects.toThrow(/symbolic link/);
  expect(await readdir(outside)).toEqual(["old"]);
  expect(await readFile(join(outside, "old"), "utf8")).toBe("theirs");
});

it("refuses generated files past the limit without reading them", async () => {
  const bundle = await packed(
    async () => {},
    (root) => truncate(join(root, "plan"), MAX_UNPACKED_BYTES + 1),
  );
  expect(bundle).toMatchObject({ problems: [{ summary: expect.stringContaining("1024 MiB") }] });
});

it("refuses a name that would not survive the archive", async () => {
  const bundle = await packed(
    async () => {},
    (root) => writeFiles(root, { "tree/name\n": "" }),
  );
  expect(bundle).toMatchObject({ problems: [{ summary: expect.stringContaining("line break") }] });
});

it.each([
  { v: 2 },
  { directory: "../etc" },
  { removed: ["tree/../../x"] },
  { links: [{ path: "home/x", target: "" }] },
])("does not open a manifest with %j", (fault) => {
  const manifest = { v: 1, directory: "planlock-0123456789ab", removed: [], links: [] };
  expect(parseBundle(Buffer.from(`${JSON.stringify(manifest)}\n`))).toBeDefined();
  expect(parseBundle(Buffer.from(`${JSON.stringify({ ...manifest, ...fault })}\n`))).toBeUndefined();
});
