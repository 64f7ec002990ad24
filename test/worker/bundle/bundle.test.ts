import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chmod, link, mkdir, readdir, readFile, readlink, rename, rm, stat, symlink, truncate } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import { Header } from "tar";
import { expect, it, onTestFinished } from "vitest";
import { packPlan, parseBundle, unpackBundle } from "../../../worker/bundle/bundle.ts";
import { MAX_UNPACKED_BYTES } from "../../../worker/bundle/contents.ts";
import { takeSnapshot } from "../../../worker/bundle/snapshot.ts";
import { RunDirectory } from "../../../worker/run-directory/run-directory.ts";
import { scratch, writeFiles } from "../support/bench.ts";

type Step = (root: string) => Promise<unknown>;

async function packed(checkOut: Step, plan: Step, meanwhile?: Step, json: object = {}) {
  const directory = await RunDirectory.create([randomBytes(32)], "infra");
  try {
    await checkOut(directory.paths.root);
    const before = await takeSnapshot(directory.paths);
    await writeFiles(directory.paths.root, { plan: "the plan" });
    await plan(directory.paths.root);
    const bundle = await packPlan(directory, before, {
      secretVars: {},
      json: JSON.stringify(json).replaceAll("HOME", directory.paths.home),
    });
    await meanwhile?.(directory.paths.root);
    return bundle.ok ? { ok: true as const, value: await buffer(bundle.value) } : bundle;
  } finally {
    await directory.remove();
  }
}

function parse(bytes: Buffer) {
  return parseBundle(() => Readable.from([bytes.subarray(0, 7), bytes.subarray(7)]));
}

async function restore(bytes: Awaited<ReturnType<typeof packed>>, checkOut: Step): Promise<string> {
  if (!bytes.ok) throw new Error(bytes.problems[0]?.summary);
  const bundle = (await parse(bytes.value))!;
  const directory = await RunDirectory.create([randomBytes(32)], "infra");
  onTestFinished(() => directory.remove());
  expect(await directory.moveTo(bundle.manifest.directory)).toBe(true);
  await checkOut(directory.paths.root);
  await unpackBundle(bundle, directory.paths);
  return directory.paths.root;
}

it("restores what was created, changed and deleted, and no provider", async () => {
  const checkOut: Step = (root) =>
    writeFiles(root, {
      "work/infra/same": "1",
      "work/infra/edited": "1",
      "work/infra/gone/file": "1",
      "work/infra/kind": "1",
    });
  const long = `work/infra/${"é".repeat(100)}/@name with a space`;
  const bundle = await packed(checkOut, async (root) => {
    await rm(join(root, "work/infra/gone"), { recursive: true });
    await rm(join(root, "work/infra/kind"));
    await writeFiles(root, {
      "work/infra/edited": "2",
      "work/infra/kind/script": "2",
      "work/infra/zeros": "\0".repeat(8_000_000),
      [long]: "2",
      "data/modules/m/main.tf": "2",
      "data/modules/m/.git/config": "credentials",
      "data/providers/p": "large",
    });
    await chmod(join(root, "work/infra/kind/script"), 0o750);
    await link(join(root, "work/infra/edited"), join(root, "work/infra/hard"));
    await mkdir(join(root, "work/infra/empty"));
    await symlink("../same", join(root, "work/infra/kind/link"));
  });
  const root = await restore(bundle, checkOut);
  const read = (path: string) => readFile(join(root, path), "utf8");
  expect(
    await Promise.all(["plan", "work/infra/same", "work/infra/edited", "work/infra/hard", long].map(read)),
  ).toEqual(["the plan", "1", "2", "2", "2"]);
  expect(await readdir(join(root, "work/infra"))).not.toContain("gone");
  expect(await readdir(join(root, "work/infra/empty"))).toEqual([]);
  expect((await stat(join(root, "work/infra/zeros"))).size).toBe(8_000_000);
  expect((await stat(join(root, "work/infra/kind/script"))).mode & 0o777).toBe(0o750);
  expect(await readlink(join(root, "work/infra/kind/link"))).toBe("../same");
  expect((await readdir(join(root, "data"), { recursive: true })).sort()).toEqual([
    "modules",
    "modules/m",
    "modules/m/main.tf",
    "providers",
  ]);
});

it("replaces a checkout's symlink rather than write through it", async () => {
  const outside = await scratch();
  const checkOut: Step = (root) => symlink(outside, join(root, "work/infra/build"));
  const bundle = await packed(checkOut, async (root) => {
    await rm(join(root, "work/infra/build"));
    await writeFiles(root, { "work/infra/build/out": "built" });
  });
  const root = await restore(bundle, checkOut);
  expect(await readFile(join(root, "work/infra/build/out"), "utf8")).toBe("built");
  expect(await readdir(outside)).toEqual([]);
});

it("fails, touching nothing outside, when the checkout has a symlink where the plan saw a directory", async () => {
  const outside = await scratch();
  await writeFiles(outside, { old: "theirs" });
  const bundle = await packed(
    (root) => writeFiles(root, { "work/infra/build/old": "1" }),
    (root) => writeFiles(root, { "work/infra/build/old": "22", "work/infra/build/new": "2" }),
  );
  await expect(restore(bundle, (root) => symlink(outside, join(root, "work/infra/build")))).rejects.toThrow(
    /symbolic link/,
  );
  expect(await readdir(outside)).toEqual(["old"]);
  expect(await readFile(join(outside, "old"), "utf8")).toBe("theirs");
});

it("refuses generated files past the limit without reading them", async () => {
  const bundle = await packed(
    async () => {},
    (root) => truncate(join(root, "plan"), MAX_UNPACKED_BYTES + 1),
  );
  expect(bundle).toMatchObject({ problems: [{ summary: expect.stringContaining("4096 MiB") }] });
});

it.each([
  ["name\n", "line break"],
  ["..\\name", "backslash"],
])("refuses the name %j, which would not survive the archive", async (name, cause) => {
  const bundle = await packed(
    async () => {},
    (root) => writeFiles(root, { [`work/infra/${name}`]: "" }),
  );
  expect(bundle).toMatchObject({ problems: [{ summary: expect.stringContaining(cause) }] });
});

it.each([
  { v: 3 },
  { v: 1 },
  { checkout: ".." },
  { directory: "../etc" },
  { removed: ["work/infra/../../x"] },
  { links: [{ path: "control/x", target: "" }] },
  { links: [{ path: "work/infra", target: "/" }] },
  { links: [{ path: "data/modules", target: "providers" }] },
  { links: [{ path: "work/infra/terraform.d", target: "x" }] },
])("does not open a manifest with %j", async (fault) => {
  const manifest = { v: 2, checkout: "infra", directory: "planlock-0123456789ab", removed: [], links: [] };
  expect(await parse(Buffer.from(`${JSON.stringify(manifest)}\n`))).toBeDefined();
  expect(await parse(Buffer.from(`${JSON.stringify({ ...manifest, ...fault })}\n`))).toBeUndefined();
});

const nothing: Step = async () => {};

function plainText(bundle: Awaited<ReturnType<typeof packed>>): string {
  if (!bundle.ok) throw new Error(bundle.problems[0]?.summary);
  const end = bundle.value.indexOf("\n");
  return String(bundle.value.subarray(0, end)) + String(gunzipSync(bundle.value.subarray(end + 1)));
}

it("stores links without following them, and drops special files and special bits", async () => {
  const outside = await scratch();
  await writeFiles(outside, { secret: "CANARY" });
  const checkOut: Step = (root) =>
    writeFiles(root, { "work/infra/parent/secret": "ours", "work/infra/pipe": "a file" });
  const bundle = await packed(checkOut, async (root) => {
    await rm(join(root, "work/infra/parent"), { recursive: true });
    await symlink(outside, join(root, "work/infra/parent"));
    await symlink(join(outside, "secret"), join(root, "work/infra/link"));
    await rm(join(root, "work/infra/pipe"));
    execFileSync("mkfifo", [join(root, "work/infra/pipe")]);
    await writeFiles(root, { "work/infra/shared/tool": "" });
    await chmod(join(root, "work/infra/shared/tool"), 0o6755);
    await chmod(join(root, "work/infra/shared"), 0o3755);
  });
  expect(plainText(bundle)).not.toContain("CANARY");
  const root = await restore(bundle, checkOut);
  expect((await readdir(join(root, "work/infra"))).sort()).toEqual(["link", "parent", "shared"]);
  expect(await readlink(join(root, "work/infra/parent"))).toBe(outside);
  for (const path of ["shared", "shared/tool"])
    expect((await stat(join(root, "work/infra", path))).mode & 0o7777).toBe(0o755);
  expect(await readFile(join(outside, "secret"), "utf8")).toBe("CANARY");
});

it("carries no plugin, CLI config or git record, and keeps the checkout's own", async () => {
  const checkOut: Step = (root) => writeFiles(root, { "work/infra/app/.terraformrc": "committed" });
  const planted = [
    ["cli.tfrc", "home/.terraformrc", "data/providers/p", "data/plugin_path", "work/infra/.git/config"],
    [
      "work/infra/app/.terraformrc",
      "work/infra/app/x.tfrc",
      "work/infra/app/terraform.d/plugins/p",
      "work/infra/app/.terraform/providers/p",
    ],
    ["work/infra/app/terraform-provisioner-file", "data/modules/m/sub/.git", "data/modules/m/.git/FETCH_HEAD"],
  ].flat();
  const bundle = await packed(checkOut, (root) =>
    writeFiles(root, Object.fromEntries(planted.map((path) => [path, "CANARY"]))),
  );
  expect(plainText(bundle)).not.toContain("CANARY");
  expect(await readFile(join(await restore(bundle, checkOut), "work/infra/app/.terraformrc"), "utf8")).toBe(
    "committed",
  );
});

it.each(["plan", "work", "work/infra", "home", "tmp", "data", "data/modules"])(
  "refuses a link in place of %s",
  async (path) => {
    const outside = await scratch();
    await writeFiles(outside, { "modules/secret": "CANARY" });
    const bundle = await packed(nothing, async (root) => {
      await rm(join(root, path), { recursive: true, force: true });
      await symlink(path === "plan" ? join(outside, "modules/secret") : outside, join(root, path));
    });
    expect(bundle).toMatchObject({ problems: [{ summary: expect.stringContaining("replaced by a link") }] });
  },
);

it("refuses a hard link to a file outside the bundle, and carries a lock file that `init` wrote or completed", async () => {
  const linked = await packed(nothing, async (root) => {
    await writeFiles(root, { "control/secret": "CANARY" });
    await link(join(root, "control/secret"), join(root, "work/infra/innocent"));
  });
  expect(linked).toMatchObject({ problems: [{ summary: expect.stringContaining("hard link") }] });
  const lock = (text: string) => (root: string) => writeFiles(root, { "work/infra/app/.terraform.lock.hcl": text });
  expect(plainText(await packed(lock("reviewed"), lock("completed by init")))).toContain("completed by init");
  expect(plainText(await packed(nothing, lock("written by init")))).toContain("written by init");
});

const namedByData = (path: string) => ({ prior_state: { resources: [{ mode: "data", values: { path } }] } });

it("carries of the hidden names in HOME only those that the plan names", async () => {
  const named = { "home/.kube/config": "1", "home/.build/deep/a.zip": "2", "home/.b.zip": "3" };
  const logins = { "home/.azure/tokens": "CANARY", "home/.kube/cache/token": "CANARY", "home/.gitconfig": "CANARY" };
  const json = { ...namedByData("HOME/.b.zip"), config_path: "~/.kube/config", command: "ls ~/.build/ ~/.missing" };
  const bundle = await packed(nothing, (root) => writeFiles(root, { ...named, ...logins }), undefined, json);
  expect(plainText(bundle)).not.toContain("CANARY");
  const root = await restore(bundle, nothing);
  for (const [path, text] of Object.entries(named)) expect(await readFile(join(root, path), "utf8")).toBe(text);

  const amongPlugins: Step = (other) => writeFiles(other, { "home/.terraform.d/a.zip": "" });
  expect(await packed(nothing, amongPlugins, undefined, namedByData("HOME/.terraform.d/a.zip"))).toMatchObject({
    problems: [{ summary: expect.stringContaining("never reaches the apply") }],
  });
});

it("refuses a plan that wrote above the directory of its checkout", async () => {
  expect(await packed(nothing, (root) => writeFiles(root, { "a.zip": "" }))).toMatchObject({
    problems: [{ summary: expect.stringContaining("two directories above") }],
  });
});

it("reads nothing through a directory that became a link after it was looked at", async () => {
  const outside = await scratch();
  const swapped = packed(
    nothing,
    (root) => writeFiles(root, { "work/infra/build/file": "1" }),
    async (root) => {
      await writeFiles(outside, { file: "2" });
      await rename(join(root, "work/infra/build"), join(root, "tmp/build"));
      await symlink(outside, join(root, "work/infra/build"));
    },
  );
  await expect(swapped).rejects.toThrow(/changed while/);
});

it("unpacks only plain files and directories, where a bundle may have them", async () => {
  const entries = [
    { path: "work/infra/kept", type: "File" },
    { path: "work/infra/setuid", type: "File", mode: 0o4755 },
    { path: "work/infra/symlink", type: "SymbolicLink", linkpath: "kept" },
    { path: "work/infra/hard", type: "Link", linkpath: "work/infra/kept" },
    { path: "work/infra/device", type: "CharacterDevice" },
    { path: "work/infra/../../tools/file", type: "File" },
    { path: "tools/file", type: "File" },
  ] as const;
  const blocks = entries.map((entry) => {
    const block = Buffer.alloc(512);
    new Header({ mode: 0o644, size: 0, ...entry }).encode(block);
    return block;
  });
  const manifest = {
    v: 2,
    checkout: "infra",
    directory: `planlock-${randomBytes(6).toString("hex")}`,
    removed: [],
    links: [],
  };
  const archive = gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
  const value = Buffer.concat([Buffer.from(`${JSON.stringify(manifest)}\n`), archive]);
  const root = await restore({ ok: true, value }, nothing);
  expect(await readdir(join(root, "work/infra"))).toEqual(["kept"]);
  expect(await readdir(root)).not.toContain("tools");
});
