import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { isNeeded, shortenNeeds } from "../../../src/discovery/git/git-needs.ts";
import { repositoryOn } from "../../../src/discovery/git/git-submodules.ts";
import { MAX_SPARE_LFS_BYTES } from "../../../worker/checkout/clone.ts";
import { GitCache } from "../../../worker/checkout/git-cache.ts";
import { PackLinks } from "../../../worker/checkout/pack-links.ts";
import { listen } from "../../demo/github/world.ts";
import { Origin, scratch, writeFiles } from "../../discovery/origin.ts";
import { checkOut, gitIn, gitmodules, LFS_RULE, listing, startSite } from "./checkouts.ts";

const DAY = 86_400_000;

function expectNowhere(root: string, text: string) {
  for (const entry of readdirSync(root, { recursive: true, withFileTypes: true })) {
    if (entry.isFile()) expect(readFileSync(join(entry.parentPath, entry.name), "latin1")).not.toContain(text);
  }
}

test("a checkout and discovery have the files of a real clone, and git answers as it does there", async () => {
  const site = await startSite();
  const { github, repo, person } = site;
  const deep = await github.createRepository({ owner: "other", name: "deep", files: { d: "deep" }, isPublic: true });
  const modules = await github.createRepository({ owner: "acme", name: "modules", files: { "vpc/main.tf": "# 1\n" } });
  const pinned = await modules.commit("main", {
    ".gitattributes": `*.bin ${LFS_RULE}\n*.tf eol=crlf\n`,
    "inner.bin": modules.storeInLfs("inner"),
    ".gitmodules": gitmodules({ "third/deep": "../../other/deep" }),
    "third/deep": { submodule: await deep.tip("main") },
  });
  await modules.tag("m1", pinned);
  await modules.commit("main", { "vpc/main.tf": "# not yet\n" });

  const work = await site.clone();
  const attributes = [`*.zip ${LFS_RULE}`, "[attr]windows text eol=crlf", "*.bat windows", "*.id ident export-subst"];
  attributes.push("*.ps1 text working-tree-encoding=UTF-16LE-BOM eol=crlf", "docs/** export-ignore");
  writeFiles(work, {
    ".gitattributes": attributes.join("\r\n"),
    "app.zip": randomBytes(3000),
    "é dir/same.zip": { script: "twice" },
    "again.zip": "twice",
    "empty.zip": "",
    "run.bat": "a\r\nb\r\n",
    "unix/.gitattributes": "*.bat eol=lf\n",
    "unix/run.bat": "a\nb\n",
    "v.id": "$Id$ $Format:%H$\n",
    "wide.ps1": Buffer.from("\uFEFFé\r\n", "utf16le"),
    "docs/kept.md": "kept",
    link: { link: "app.zip" },
  });
  await person(work, "submodule", "add", "--name", "shared/lib", "../modules.git", "vendor/modules");
  await person(join(work, "vendor/modules"), "checkout", "--quiet", pinned);
  await person(work, "add", "--all");
  await person(work, "commit", "--message=Add all kinds");
  await person(work, "tag", "--annotate", "--message=One", "v1.0.0", "HEAD^");
  const side = await person(work, "commit-tree", "-m", "Aside", "HEAD^{tree}");
  await person(work, "tag", "aside", side);
  const pushUrl = site.remote.cloneUrl.replace(
    "//",
    `//author:${(repo.setRole("author", "write"), github.userToken("author", repo))}@`,
  );
  await person(work, "push", "--tags", pushUrl, "HEAD:refs/heads/feature");
  const [base, head] = [await repo.tip("main"), await repo.tip("feature")];

  const real = await site.clone("infra", "--branch=feature", "--recurse-submodules");
  const access = await site.listed("modules");
  const remote = { ...site.remote, branches: { base: "main", head: "feature" } };
  const ours = await checkOut(site.cache, remote, { base, head }, { modules: access });
  expect(ours.result.ok).toBe(true);
  expect(listing(ours.directory)).toEqual(listing(real));
  expect([ours.read("vendor/modules/inner.bin"), ours.read("vendor/modules/third/deep/d")]).toEqual(["inner", "deep"]);
  const { files, lfs } = await site.discovered(head, access);
  expect([...files.keys()].sort()).toEqual(
    (await person(real, "ls-files", "-z", "--recurse-submodules")).split("\0").slice(0, -1).sort(),
  );
  files.delete("link");
  for (const [path, content] of files) expect(content, path).toEqual(readFileSync(join(real, path)));
  expect([...lfs!].sort()).toEqual(["again.zip", "app.zip", "vendor/modules/inner.bin", "é dir/same.zip"]);

  // The history outlives the cache.
  rmSync(site.dataDir, { recursive: true });
  const commands = [
    ["rev-parse HEAD origin/main origin/HEAD aside", "rev-parse --abbrev-ref HEAD", "log --stat", "tag -n"],
    ["describe --tags --dirty", "describe", "status --porcelain", "diff HEAD", "diff --name-only origin/main..."],
    ["ls-files --stage --eol", "remote get-url origin", "config remote.origin.url", "submodule status --recursive"],
    ["-C vendor/modules describe --tags", "-C vendor/modules/vpc rev-parse --show-prefix", "fsck --no-dangling"],
  ];
  // Git describes a submodule with no tag by a branch, and a checkout's submodules have none.
  const plain = (text: string) => text.replace(/(third\/deep) .*/, "$1");
  for (const args of commands.flat().map((command) => command.split(" ")))
    expect(plain(await gitIn(ours.directory, ...args)), args.join(" ")).toBe(plain(await person(real, ...args)));
  for (const token of [remote.token, access.token]) {
    for (const form of [token, btoa(`x-access-token:${token}`)]) expectNowhere(ours.root, form);
  }
  site.expectClean();
});

test("a head that is behind its base is merged into one commit, the same on every worker and after a compaction", async () => {
  const origin = new Origin();
  const first = origin.commit({ "dir/a": "1\n2\n3\n4\n5\n" });
  const head = origin.commit({ "dir/a": "head\n2\n3\n4\n5\n" });
  const base = origin.commit({ "dir/a": "1\n2\n3\n4\nbase\n" }, first);
  const dataDir = scratch();
  const cache = new GitCache(dataDir);
  const checkouts = [await checkOut(cache, origin.remote, { base, head })];
  const later = Date.now() + DAY;
  for (let n = 0; n < 20; n += 1)
    execFileSync("git", ["pack-objects", "-q", "objects/pack/pack"], {
      cwd: join(dataDir, "git/v1/7.git"),
      input: execFileSync("git", ["hash-object", "-w", "--stdin"], {
        cwd: join(dataDir, "git/v1/7.git"),
        input: `${n}`,
      }),
    });
  await cache.prune(later);
  expect(readdirSync(join(dataDir, "git/v1/7.git/objects/pack")).length).toBeLessThan(10);
  for (const each of [cache, new GitCache(scratch())])
    checkouts.push(await checkOut(each, origin.remote, { base, head }));

  const merge = await gitIn(checkouts[0]!.directory, "rev-parse", "HEAD");
  for (const { directory } of checkouts) {
    expect(await gitIn(directory, "log", "-1", "--format=%H %P")).toBe(`${merge} ${base} ${head}`);
    expect(await gitIn(directory, "show", "HEAD:dir/a")).toBe("head\n2\n3\n4\nbase");
    expect(await gitIn(directory, "status", "--porcelain")).toBe("");
  }
});

test("a cache on another file system is copied once, and linked from there", async () => {
  const elsewhere = mkdtempSync("/dev/shm/planlock-test-");
  onTestFinished(() => rmSync(elsewhere, { recursive: true }));
  writeFiles(elsewhere, { "pack/pack-a.pack": "pack", "pack/pack-a.idx": "index", "pack/pack-b.pack": "arriving" });
  const packs = new PackLinks([randomBytes(32)]);
  const [one, other] = [scratch(), scratch()];
  await Promise.all([packs.link(elsewhere, one), packs.link(elsewhere, other)]);
  const statOf = (root: string) => statSync(join(root, "pack/pack-a.pack"));
  expect(statOf(one).dev).not.toBe(statOf(elsewhere).dev);
  expect([statOf(one).ino, statOf(one).nlink, statOf(one).mode & 0o777]).toEqual([statOf(other).ino, 3, 0o444]);
  await packs.prune(Infinity);
  expect([statOf(one).nlink, readdirSync(join(one, "pack")).sort()]).toEqual([2, ["pack-a.idx", "pack-a.pack"]]);
});

describe("Git LFS", () => {
  const attributes = { ".gitattributes": `*.zip ${LFS_RULE}\n` };

  test("an object that is lost or damaged is named, and one that is whole is fetched once, until it is unused", async () => {
    const { repo, cache, remote, github, dataDir } = await startSite();
    const base = await repo.commit("main", { ...attributes, "app.zip": repo.storeInLfs("content") });
    const [oid] = [...repo.lfsObjects.keys()] as [string];
    const attempt = () => checkOut(cache, remote, { base });
    for (const damaged of ["CONTENT", "content and more", "short"]) {
      repo.lfsObjects.set(oid, Buffer.from(damaged));
      await expect(attempt()).rejects.toThrow("`app.zip` could not be fetched: its content does not match its pointer");
    }
    repo.lfsObjects.clear();
    await expect(attempt()).rejects.toThrow(/GitHub does not have its content\. Run `git lfs push --all origin`/);
    expect(readdirSync(join(dataDir, `git/v1/${repo.id}.git/lfs`))).toEqual([]);

    repo.storeInLfs("content");
    let batches = 0;
    github.fault = ({ route }) => {
      if (route === "lfs") batches += 1;
    };
    for (const { read } of [...(await Promise.all([attempt(), attempt()])), await attempt()])
      expect(read("app.zip")).toBe("content");
    expect(batches).toBe(1);

    // Knowing an oid gives another repository nothing.
    const pointer = await repo.readFile(base, "app.zip");
    const other = await github.createRepository({
      owner: "acme",
      name: "b",
      files: { ...attributes, "a.zip": pointer },
      isPublic: true,
    });
    const elsewhere = { ...remote, id: other.id, name: "b", cloneUrl: `${github.url}/acme/b.git` };
    await expect(checkOut(cache, elsewhere, { base: await other.tip("main") })).rejects.toThrow("does not have");

    execFileSync("touch", ["-d", "20 days ago", join(dataDir, `git/v1/${repo.id}.git/lfs`, oid)]);
    await cache.prune(Date.now());
    expect(readdirSync(join(dataDir, `git/v1/${repo.id}.git/lfs`))).toEqual([]);
  });

  test("more objects than one batch holds arrive, and .lfsconfig sends nothing elsewhere", async () => {
    const { repo, cache, remote } = await startSite();
    const asked: unknown[] = [];
    const url = await listen((request, response) => void (asked.push(request.url), response.end()));
    const many = Array.from({ length: 120 }, (_, n) => [`${n}.zip`, repo.storeInLfs(`${n}`)]);
    const base = await repo.commit("main", {
      ...attributes,
      ...Object.fromEntries(many),
      "typed.zip": repo.storeInLfs("typed").replaceAll("\n", "\r\n") + "\r\n",
      ".lfsconfig": `[lfs]\nurl = ${url}\nfetchexclude = *\n[remote "origin"]\nlfsurl = ${url}\n`,
    });
    const { read } = await checkOut(cache, remote, { base });
    expect([read("0.zip"), read("119.zip"), read("typed.zip"), asked]).toEqual(["0", "119", "typed", []]);
  });

  test("large files that the stack does not read are left out, never as pointers, and too many that it reads are refused", async () => {
    const { repo, cache, remote } = await startSite();
    const huge = (size: number) =>
      `version https://git-lfs.github.com/spec/v1\noid sha256:${"a".repeat(64)}\nsize ${size}\n`;
    const files = { "app.zip": repo.storeInLfs("app"), "media/film.zip": huge(MAX_SPARE_LFS_BYTES * 5) };
    const base = await repo.commit("main", { ...attributes, ...files });
    const { read, directory } = await checkOut(cache, remote, { base }, { needs: ["app.zip"] });
    expect([read("app.zip"), existsSync(join(directory, "media/film.zip"))]).toEqual(["app", false]);
    expect(await gitIn(directory, "status", "--porcelain")).toBe("");
    expect((await checkOut(cache, remote, { base }, { needs: ["media/"] })).result).toMatchObject({
      problems: [{ summary: expect.stringContaining("larger than 2 GiB") }],
    });
  });

  test("a long list of needs gives way to directories, and still covers every path", () => {
    const paths = Array.from({ length: 5000 }, (_, n) => `site/${n % 200}/${n}.png`);
    const needs = shortenNeeds([...paths, "a/b/c/d.zip"]);
    expect(needs).toEqual(["a/b/", "site/"]);
    expect([paths.every((path) => isNeeded(needs, path)), isNeeded(needs, "sites/x")]).toEqual([true, false]);
  });
});

describe("submodules", () => {
  test.each([
    ["../modules.git", "acme/modules"],
    ["../../other/x.y/", "other/x.y"],
    ["https://GitHub.com/Acme/modules", "Acme/modules"],
    ["http://someone:secret@www.github.com/acme/modules.git", "acme/modules"],
    ["git@github.com:acme/modules.git", "acme/modules"],
    ["org-12@github.com:/acme/modules", "acme/modules"],
    ["ssh://git@ssh.github.com:443/acme/modules.git", "acme/modules"],
    ["git://github.com/acme/modules", "acme/modules"],
    ...["./modules", "/var/lib/planlock/git/v1/8.git", "file:///acme/modules", "file://github.com/acme/modules"].map(
      (url) => [url],
    ),
    ...["ext::sh -c true", "-uecho", "https://github.com.example/a/b", "https://github.com@example.com/a/b"].map(
      (url) => [url],
    ),
    ...["https://github.com:8443/a/b", "https://github.com/a/b/c", "https://github.com/a/...git", "a/b", ""].map(
      (url) => [url],
    ),
  ])("the address %j names %s", (url, expected) => {
    const named = repositoryOn("https://github.com/acme/infra.git", url!);
    expect(named && `${named.owner}/${named.name}`).toBe(expected);
  });

  test("a private one needs its listing at every run, and no other place is ever asked", async () => {
    const site = await startSite();
    const { github, repo, cache, remote } = site;
    const secret = await github.createRepository({ owner: "acme", name: "secret", files: { s: "CANARY" } });
    await github.createRepository({ owner: "acme", name: "modules", files: { m: "m" } });
    const commit = { submodule: await secret.tip("main") };
    const base = await repo.commit("main", { ".gitmodules": gitmodules({ v: "../secret" }), v: commit });
    const listed = await checkOut(cache, remote, { base }, { modules: await site.listed("secret") });
    expect(listed.read("v/s")).toBe("CANARY");

    const asked: unknown[] = [];
    const host = await listen((request, response) => void (asked.push(request.url), response.end()));
    const cached = readdirSync(join(site.dataDir, "git/v1")).find((name) => name.includes("listed"))!;
    const modules = await site.listed("modules");
    for (const [url, message] of [
      ["../secret", /If `acme\/secret` is private, ask the operator to list it/],
      ["../modules", /`acme\/modules` did not give commit/],
      ["../infra", /`acme\/infra` did not give commit/],
      [`${host}/acme/secret.git`, /not a repository on this GitHub/],
      [join(site.dataDir, "git/v1", cached), /not a repository on this GitHub/],
    ] as const) {
      const code = { base: await repo.commit("main", { ".gitmodules": gitmodules({ v: url }) }) };
      await expect(checkOut(cache, remote, code, { modules, needs: ["v"] })).rejects.toThrow(message);
      const { directory } = await checkOut(cache, remote, code, { modules, needs: [] });
      expect([readdirSync(join(directory, "v")), await gitIn(directory, "status", "--porcelain")]).toEqual([[], ""]);
    }
    expect(asked).toEqual([]);
    site.expectClean();
  });

  test(".gitmodules counts as git reads it, and cannot steer a write out of the checkout", async () => {
    const site = await startSite();
    const open = await site.github.createRepository({ owner: "acme", name: "open", files: { o: "o" }, isPublic: true });
    const v = { submodule: await open.tip("main") };
    const entry = (name: string, more = "") => `[submodule "${name}"]\n path = v\n url = ../open\n${more}`;
    const outcome = async (text: string) => {
      const { files, absent } = await site.discovered(await site.repo.commit("main", { ".gitmodules": text, v }));
      return files.has("v/o") ? "there" : (absent!.get("v")?.summary ?? "empty");
    };
    const refused = "The git submodule `v` cannot be checked out: git refuses its entry in `.gitmodules`.";
    expect(await outcome(`\uFEFF${entry("a.b c").replaceAll("\n", " \r\n")}`)).toBe("there");
    expect(await outcome(entry("v", "update = !touch ran\n"))).toBe("there");
    expect(await outcome(entry("v", "update = none\n"))).toBe("empty");
    const included = join(scratch(), "config");
    writeFiles("/", { [included]: entry("v") });
    expect(await outcome(`[include]\n path = ${included}\n`)).toBe("empty");
    for (const text of [entry("../../x"), entry("a/objects") + '[submodule "a"]\npath = w\n', "[submodule"])
      expect(await outcome(text)).toBe(refused);
  });

  test("a crafted tree cannot have an LFS file written through a link", async () => {
    const origin = new Origin();
    const outside = scratch();
    writeFiles(outside, { "a.zip": "kept" });
    symlinkSync(outside, join(origin.directory, "link"));
    const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${"a".repeat(64)}\nsize ${MAX_SPARE_LFS_BYTES + 1}\n`;
    const first = origin.commit({ ".gitattributes": "*.zip filter=lfs\n", "d/a.zip": pointer });
    const lines = origin.git("ls-tree", first).replace("\tlink", "\td").split("\n");
    const tree = execFileSync("git", ["mktree"], { cwd: origin.directory, input: `${lines.join("\n")}\n` });
    const base = origin.git("commit-tree", "-m", "Odd", tree.toString().trim());
    await checkOut(new GitCache(scratch()), origin.remote, { base }, { needs: [] });
    expect(readFileSync(join(outside, "a.zip"), "utf8")).toBe("kept");
  });
});
