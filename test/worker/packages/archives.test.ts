import { link, mkdir, readFile, stat, symlink, chmod } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { execa } from "execa";
import { describe, expect, it } from "vitest";
import { scratch, writeFiles } from "../support/bench.ts";
import { type Item, tarOf, tgz } from "./fixture.ts";
import { listing, startSite } from "./site.ts";

const MAIN = { "main.tf": "main" };
const soft = (path: string, linkpath: string): Item => ({ path, linkpath, type: "SymbolicLink" });
const hard = (path: string, linkpath: string): Item => ({ path, linkpath, type: "Link" });

describe("as people make them", () => {
  const LONG = `${"d".repeat(90)}/${"é".repeat(80)}.txt`;
  const commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a";
  it.each([
    "tar -czf - .",
    "tar --format=pax -czf - .",
    "cd .. && tar -czf - ./dns-1.4.0",
    `${commit} && git archive --format=tgz HEAD`,
    `${commit} && git archive --format=tgz --prefix=dns-1.4.0/ HEAD`,
  ])("%s", async (command) => {
    const site = await startSite();
    const cwd = join(await scratch(), "dns-1.4.0");
    const files = { ...MAIN, [LONG]: "x".repeat(300_000), "bin/run": "run", empty: "" };
    await writeFiles(cwd, files);
    await chmod(join(cwd, "bin/run"), 0o4750);
    await link(join(cwd, "main.tf"), join(cwd, "twin"));
    await symlink("../main.tf", join(cwd, "bin/near"));
    const env = { GIT_CONFIG_GLOBAL: "/dev/null" };
    const { stdout } = await execa("sh", ["-c", command], { cwd, env, encoding: "buffer", stripFinalNewline: false });
    const found = await site.added(site.packageHost.publish(Buffer.from(stdout)));
    expect(found).toEqual({ ...files, twin: "main", "bin/near": "-> ../main.tf" });
    const modeOf = async (path: string) => (await stat(join(site.tree, "dns", path))).mode & 0o7777;
    expect([await modeOf("bin/run"), await modeOf("main.tf")]).toEqual([0o755, 0o644]);
  });

  it("leaves out what macOS and a working directory add, and takes the later of two files", async () => {
    const site = await startSite();
    const litter = ["._dns", "dns/._main.tf", "dns/.DS_Store", "__MACOSX/dns/x", "dns/.git/config", "README.md"];
    const files = { ...Object.fromEntries(litter.map((path) => [path, "litter"])), "dns/main.tf": "old" };
    const archive = tgz(files, soft("dns/.terraform/providers/p", "/cache/p"), { path: "dns/main.tf", text: "main" });
    expect(await site.added(site.packageHost.publish(archive))).toEqual(MAIN);
  });
});

describe("refuses, and writes nothing", () => {
  it.each<[string, Item[], string]>([
    ["a climb", [{ path: "../out" }], "`../out` leads out of the package"],
    ["a climb further in", [{ path: "a/../../out" }], "leads out of the package"],
    ["an absolute path", [{ path: "/out" }], "`/out` leads out of the package"],
    ["a link up", [soft("a/up", "../..")], "`a/up` is a link that leads out"],
    ["an absolute link", [soft("up", "/out")], "is a link that leads out"],
    ["a link out by way of another", [soft("up", "here/.."), soft("here", ".")], "`up` is a link that leads out"],
    ["links in a circle", [soft("a", "b"), soft("b", "a")], "in a circle"],
    ["a hard link out", [hard("a", "../README.md")], "is a hard link to something that is not a file of the"],
    ["an absolute hard link", [hard("a", "/main.tf")], "is a hard link"],
    ["a hard link that moves a link", [soft("a/up", ".."), hard("up", "a/up")], "`up` is a link that leads out"],
    ["a write under a link", [soft("a", "."), { path: "a/b" }], "`a/b` would be written through the link `a`"],
    ["a write to a link", [soft("a", "main.tf"), { path: "a" }], "is both a link and a file"],
    ["a link over a directory", [{ path: "a/b" }, soft("a", ".")], "is both a directory and a link"],
    ["a character device", [{ path: "a", type: "CharacterDevice" }], "is a device"],
    ["a block device", [{ path: "a", type: "BlockDevice" }], "is a device"],
    ["a pipe", [{ path: "a", type: "FIFO" }], "is a device, a pipe"],
    ["a sparse file", [{ path: "a", type: "SparseFile" }], "special file"],
    ["a size past the limit, by its header alone", [{ path: "a", size: 2 ** 28 + 1 }], "more than 256 MiB"],
    ["a file that is cut short", [{ path: "a", size: 4096 }], "is damaged"],
    ["20,001 entries", Array.from({ length: 20_000 }, () => ({ path: "._a" })), "more than 20,000 entries"],
  ])("%s", async (_, items, message) => {
    const site = await startSite();
    expect(await site.refused(site.packageHost.publish(tgz(MAIN, ...items)))).toContain(message);
  });

  it.each<[string, Buffer, string]>([
    ["a web page", Buffer.from("<html>Sign in</html>"), "not a gzipped tar archive"],
    ["no bytes", Buffer.alloc(0), "not a gzipped tar archive"],
    ["gzipped text", gzipSync("text ".repeat(500)), "not a gzipped tar archive"],
    ["a plain tar", tarOf([{ path: "main.tf" }]), "not a gzipped tar archive"],
    ["two layers of gzip", gzipSync(tgz(MAIN)), "not a gzipped tar archive"],
    ["half an archive", tgz(MAIN).subarray(0, 50), "is damaged"],
    ["no module", tgz({ "README.md": "" }), "has no `.tf` files"],
    [
      "two directories",
      tgz({ "a/main.tf": "", "b/main.tf": "" }),
      "`source.module_dir` to the root module's directory, such as `a`, `b`",
    ],
    ["a link beside the only directory", tgz({ "a/main.tf": "", b: "" }, soft("a/b", "../b")), "leads out of `a`"],
    [
      "hard links that multiply a file",
      tgz({ "main.tf": "x".repeat(600_000) }, hard("a", "main.tf")),
      "more than 1 MiB",
    ],
    ["parents past the count", tgz({ ...MAIN, "a/b/c/d/e/f/g/h/i/j/k": "" }), "more than 10 entries"],
    ["endless headers", tgz(MAIN, ...Array<Item>(3000).fill({ path: "x", type: "ExtendedHeader" })), "more than 1 MiB"],
  ])("%s", async (_, archive, message) => {
    const site = await startSite({ unpackedBytes: 2 ** 20, entries: 10 });
    expect(await site.refused(site.packageHost.publish(archive))).toContain(message);
  });
});

describe("beside the repository's files", () => {
  const MODULE = {
    "main.tf": "main",
    "backend.tf": "theirs",
    "providers.tf": "theirs",
    "data/a": "theirs",
    "data/b": "b",
  };
  const OWN = { "dns/backend.tf": "ours", "dns/data/a": "ours", "dns/own/x": "ours", "modules/x/main.tf": "ours" };
  const within = (directory: string) =>
    Object.fromEntries(Object.entries(MODULE).map(([path, text]) => [`${directory}/${path}`, text]));

  it.each([
    [null, tgz(MODULE), "dns"],
    ["./stacks/dns/", tgz({ ...within("stacks/dns"), "modules/x/main.tf": "x" }), "dns/.package/stacks/dns"],
    ["dns", tgz({ ...within("all-1.0/dns"), "all-1.0/modules/x/main.tf": "x" }), "dns/.package/dns"],
  ])("they win and stay as they are, with module_dir %s", async (moduleDir, archive, directory) => {
    const site = await startSite();
    await writeFiles(site.tree, OWN);
    await symlink("../README.md", join(site.tree, "dns/providers.tf"));
    const before = await listing(site.tree);
    await site.added(site.packageHost.publish(archive, moduleDir));
    expect(await listing(site.tree)).toMatchObject(before);
    const seen = ["main.tf", "backend.tf", "providers.tf", "data/a", "data/b", "own/x"].map((path) =>
      readFile(join(site.tree, directory, path), "utf8"),
    );
    expect(await Promise.all(seen)).toEqual(["main", "ours", "infra", "ours", "b", "ours"]);
    if (moduleDir !== null)
      expect(await listing(join(site.tree, "dns/.package/modules"))).toEqual({ "x/main.tf": "x" });
  });

  it.each([null, "m"])("they may not replace its resources, with module_dir %s", async (moduleDir) => {
    const site = await startSite();
    await writeFiles(site.tree, { "dns/main.tf": "ours" });
    expect(await site.refused(site.packageHost.publish(tgz(within("m")), moduleDir))).toContain(
      "`dns/main.tf` would replace",
    );
  });

  it("a stack may be the repository's root, or a directory that it lacks", async () => {
    const site = await startSite();
    expect(await site.added(site.packageHost.publish(tgz(MAIN)), { path: "." })).toEqual({
      ...MAIN,
      "README.md": "infra",
    });
    expect(await site.added(site.packageHost.publish(tgz(MAIN)), { path: "live/prod/dns" })).toEqual(MAIN);
  });

  it.each([
    ["live", null],
    ["live/dns", null],
    ["live/dns/data", null],
    ["live/dns", "m"],
    ["live/dns/data", "m"],
    ["live/dns/.package", "m"],
  ])("nothing is written through its link %s, with module_dir %s", async (path, moduleDir) => {
    const site = await startSite();
    await mkdir(join(site.root, "outside"));
    await mkdir(join(site.tree, path, ".."), { recursive: true });
    await symlink(join(site.root, "outside"), join(site.tree, path));
    const refusal = await site.refused(site.packageHost.publish(tgz(within("m")), moduleDir), { path: "live/dns" });
    expect(refusal).toMatch(new RegExp(`(repository's link|repository has) \`${path}\``));
  });

  it("refuses a file where the package has a directory, and a module_dir that is not there", async () => {
    const site = await startSite();
    await writeFiles(site.tree, { "dns/data": "" });
    expect(await site.refused(site.packageHost.publish(tgz(MODULE)))).toContain(
      "a file at `dns/data`, where the package",
    );
    expect(await site.refused(site.packageHost.publish(tgz(within("v1/dns")), "dsn"))).toContain("Did you mean `dns`?");
    for (const moduleDir of ["..", "../v1/dns", "/v1/dns"]) {
      expect(await site.refused(site.packageHost.publish(tgz(within("v1/dns")), moduleDir))).toContain(
        "no `.tf` files in",
      );
    }
  });
});
