import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, readlinkSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { GitUnreachable } from "../../../src/discovery/git/git.ts";
import type { Remote } from "../../../src/protocol/runs/messages.ts";
import { GitCache } from "../../../worker/checkout/git-cache.ts";
import { Origin, scratch, writeFiles } from "../../discovery/origin.ts";
import { checkOut } from "./checkouts.ts";

const DAY = 86_400_000;
const never = new AbortController().signal;
afterEach(() => vi.unstubAllEnvs());

function checkout(cache: GitCache, remote: Remote, base: string, head: string | null = null, signal = never) {
  return checkOut(cache, remote, { base, head }, { signal });
}

async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/acme/infra.git`;
}

test("writes the merged tree by its own attributes, whatever the user's configuration says", async () => {
  const origin = new Origin();
  const first = origin.commit({ "a.txt": "$Id$\none\n", "run.sh": { script: "true" }, link: { link: "../out" } });
  const head = origin.commit({ "dir/é b.txt": "head" });
  const base = origin.commit({ ".gitattributes": "* export-ignore ident text eol=crlf filter=x\n" }, first);
  const home = scratch();
  writeFiles(home, { ".gitconfig": '[filter "x"]\nsmudge = echo smudged\n[core]\nsymlinks = false\n' });
  vi.stubEnv("HOME", home);
  vi.stubEnv("GIT_CONFIG_GLOBAL", join(home, ".gitconfig"));

  const { result, directory, read } = await checkout(new GitCache(scratch()), origin.remote, base, head);

  expect(result.ok).toBe(true);
  expect(readdirSync(directory).sort()).toEqual([".git", ".gitattributes", "a.txt", "dir", "link", "run.sh"]);
  expect([read("a.txt"), read("dir/é b.txt")]).toEqual([
    `$Id: ${origin.git("rev-parse", `${first}:a.txt`)} $\r\none\r\n`,
    "head",
  ]);
  expect(readlinkSync(join(directory, "link"))).toBe("../out");
  expect(statSync(join(directory, "run.sh")).mode & 0o100).toBe(0o100);
});

test("a conflict names its files and lines, and unrelated histories are refused", async () => {
  const origin = new Origin();
  const cache = new GitCache(scratch());
  const first = origin.commit({ "a.tf": "1\n2\n3\n", "b.tf": "b\n" });
  const head = origin.commit({ "a.tf": "1\n2\nhead\n", "b.tf": "changed\n" });
  const base = origin.commit({ "a.tf": "1\n2\nbase\n", "b.tf": null }, first);
  expect((await checkout(cache, origin.remote, base, head)).result).toMatchObject({
    problems: [{ file: "a.tf", line: 3, remedy: expect.stringContaining("resolve") }, { file: "b.tf" }],
  });
  const orphan = origin.git("commit-tree", "-m", "Orphan", `${head}^{tree}`);
  expect((await checkout(cache, origin.remote, base, orphan)).result).toMatchObject({
    problems: [{ summary: expect.stringContaining("no history") }],
  });
});

test("a tree that holds a .git is refused", async () => {
  const origin = new Origin();
  const blob = origin.git("rev-parse", `${origin.commit({ a: "a" })}:a`);
  const tree = execFileSync("git", ["mktree"], { cwd: origin.directory, input: `100644 blob ${blob}\t.git\n` });
  const commit = origin.git("commit-tree", "-m", "Odd", tree.toString().trim());
  expect((await checkout(new GitCache(scratch()), origin.remote, commit)).result).toMatchObject({
    problems: [{ summary: "The path `.git` cannot be checked out." }],
  });
});

test("runs and caches share one directory at once, and fetch nothing that they have", async () => {
  const origin = new Origin();
  const commits = ["0", "1", "2"].map((n) => origin.commit({ n }));
  const dataDir = scratch();
  const caches = [new GitCache(dataDir), new GitCache(dataDir), new GitCache(dataDir)];
  const runs = caches.flatMap((cache) => commits.map((commit) => checkout(cache, origin.remote, commit)));
  await new GitCache(dataDir).prune(Date.now() + 20 * DAY);
  expect((await Promise.all(runs)).map(({ read }) => read("n")).join("")).toBe("012012012");
  const gone = { ...origin.remote, cloneUrl: join(dataDir, "gone") };
  await new GitCache(dataDir).use(gone, never, (repository) => repository.fetch(commits));
});

test("the token goes in a header, and into no error or file", async () => {
  const seen: (string | undefined)[] = [];
  const cloneUrl = await serve((request, response) => {
    seen.push(request.headers.authorization);
    response.writeHead(401, { "content-type": "text/plain" }).end("fatal: ghs_CANARY is refused");
  });
  const dataDir = scratch();
  const remote = { ...new Origin().remote, cloneUrl };
  const error = await checkout(new GitCache(dataDir, { retryMs: 0 }), remote, "a".repeat(40)).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(GitUnreachable);
  expect(error.message).not.toMatch(/CANARY|planlock-test/);
  expect(seen[0]).toBe(`Basic ${btoa("x-access-token:ghs_CANARY")}`);
  expect(readFileSync(join(dataDir, "git/v1/7.git/config"), "utf8")).not.toMatch(/CANARY|Basic/);
});

test("a stalled transfer ends by itself, and at once when cancelled", async () => {
  const cancel = new AbortController();
  const remote = { ...new Origin().remote, cloneUrl: await serve(() => cancel.abort(new Error("cancelled"))) };
  const commit = "a".repeat(40);
  await expect(checkout(new GitCache(scratch()), remote, commit, null, cancel.signal)).rejects.toThrow("cancelled");
  await expect(checkout(new GitCache(scratch(), { stallSeconds: 1, retryMs: 0 }), remote, commit)).rejects.toThrow(
    GitUnreachable,
  );
});

test("a fetch that is killed half-way leaves a cache that works, and its remains are pruned", async () => {
  const origin = new Origin();
  const commit = origin.commit({ big: randomBytes(1_000_000), n: "whole" });
  const dataDir = scratch();
  const cache = new GitCache(dataDir);
  const cloneUrl = await serve((request, response) => {
    const advertise = request.method === "GET";
    const args = ["upload-pack", "--stateless-rpc", ...(advertise ? ["--advertise-refs"] : []), origin.directory];
    const server = spawn("git", args, { env: { PATH: process.env["PATH"], GIT_PROTOCOL: "version=2" } });
    response.setHeader("content-type", `application/x-git-upload-pack-${advertise ? "advertisement" : "result"}`);
    request.pipe(server.stdin);
    void server.stdout.toArray().then((chunks) => {
      const body = Buffer.concat(chunks);
      if (body.length > 500_000) response.write(body.subarray(0, 500_000));
      else response.end(body);
    });
  });
  const remains = () => readdirSync(join(dataDir, "git/v1/7.git/objects/pack")).filter((n) => n.startsWith("tmp_"));
  const kill = new AbortController();
  const killed = checkout(cache, { ...origin.remote, cloneUrl }, commit, null, kill.signal);
  await vi.waitFor(() => expect(remains()).toHaveLength(1), 30_000);
  kill.abort(new Error("killed"));
  await expect(killed).rejects.toThrow("killed");

  expect((await checkout(cache, origin.remote, commit)).read("n")).toBe("whole");
  await cache.prune(Date.now());
  expect(remains()).toEqual([]);
});

test("prune expires old commits, then the cache, but nothing in use", async () => {
  const origin = new Origin();
  const dataDir = scratch();
  const cache = new GitCache(dataDir);
  const directory = join(dataDir, "git/v1/7.git");
  const pinned = () => origin.git("--git-dir", directory, "for-each-ref", "--format=%(objectname)");
  await checkout(cache, origin.remote, origin.commit({ n: "old" }));
  const newest = origin.commit({ n: "new" });
  await checkout(cache, origin.remote, newest);

  const later = new Date(Date.now() + 15 * DAY);
  await cache.use(origin.remote, never, () => new GitCache(dataDir).prune(later.getTime()));
  expect(pinned().split("\n")).toHaveLength(2);
  utimesSync(join(directory, "planlock-last-used"), later, later);
  await cache.prune(later.getTime());
  expect(pinned()).toBe(newest);
  await cache.prune(later.getTime() + 15 * DAY);
  expect(existsSync(directory)).toBe(false);
});

test("an old git is named", async () => {
  const { remote } = new Origin();
  const bin = scratch();
  writeFileSync(join(bin, "git"), "#!/bin/sh\necho git version 2.34.1\n", { mode: 0o755 });
  vi.stubEnv("PATH", bin);
  await expect(checkout(new GitCache(scratch()), remote, "a".repeat(40))).rejects.toThrow(/2\.34 is too old.*2\.38/);
});
