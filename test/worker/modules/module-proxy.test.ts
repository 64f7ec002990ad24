import { once } from "node:events";
import { readdir, readFile } from "node:fs/promises";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { execa } from "execa";
import { expect, it, onTestFinished } from "vitest";
import type { ModuleAccess } from "../../../src/protocol/runs/messages.ts";
import { moduleGitEnvironment } from "../../../worker/modules/environment.ts";
import { MAX_REQUEST_BYTES, startModuleProxy } from "../../../worker/modules/module-proxy.ts";
import { gitHubRewrites } from "../../../worker/modules/url-rewrites.ts";
import { listen, startWorld } from "../../demo/github/world.ts";
import { BINARIES, scratch, writeFiles } from "../support/bench.ts";

/** Git refuses HTTPS and SSH before it connects, so a rewrite that fails reaches nothing. */
const ISOLATED = {
  PATH: process.env.PATH,
  GIT_ALLOW_PROTOCOL: "http",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_TERMINAL_PROMPT: "0",
  CHECKPOINT_DISABLE: "1",
};
const REFS = "info/refs?service=git-upload-pack";

async function start(access: ModuleAccess) {
  const proxy = await startModuleProxy(access, 0);
  onTestFinished(() => proxy.close());
  return { ...proxy, environment: moduleGitEnvironment(proxy.rewrites) };
}

function asGitHub(proxyUrl: string) {
  return moduleGitEnvironment(gitHubRewrites("https://github.com", proxyUrl, { https: true }));
}

async function init(binary: string, sources: string[], environment: Record<string, string>) {
  const directory = await scratch();
  const calls = sources.map((source, index) => `module "m${index}" {\n  source = "${source}"\n}\n`);
  await writeFiles(directory, { "main.tf": calls.join("") });
  const env = { ...ISOLATED, HOME: directory, ...environment };
  const options = { cwd: directory, env, extendEnv: false, reject: false, all: true } as const;
  const { exitCode, all } = await execa(binary, ["init", "-no-color"], options);
  return { exitCode, all, modules: join(directory, ".terraform/modules") };
}

/** Unlike `fetch`, this leaves the path as it is written. */
async function send(url: string, method = "GET", body?: Buffer) {
  const { origin } = new URL(url);
  const [answer] = await once(request(origin, { method, path: url.slice(origin.length) }).end(body), "response");
  return { status: answer.statusCode, location: answer.headers.location, body: await text(answer) };
}

it.each(BINARIES)("%s init fetches a listed repository by each spelling, and keeps no secret", async (binary) => {
  const { github, mint, expectClean } = await startWorld();
  const files = { "main.tf": "# root\n", "vpc/main.tf": "# vpc\n" };
  const repository = await github.createRepository({ owner: "acme", name: "modules", files });
  const pinned = await repository.tip("main");
  await repository.commit("main", { "vpc/main.tf": "# later\n" });
  const token = await mint({ repository_ids: [repository.id] });
  const proxy = await start({ gitUrl: github.url, repositories: ["acme/modules"], token });

  const own = await init(binary, [`git::${github.url}/acme/modules.git`], proxy.environment);
  expect(own.exitCode, own.all).toBe(0);
  const sources = [
    `git::https://github.com/acme/modules.git//vpc?ref=${pinned}`,
    "git::https://github.com/Acme/MODULES?ref=main&depth=1",
    "github.com/acme/modules//vpc?ref=main",
    "git@github.com:acme/modules.git",
    "git::ssh://git@github.com/acme/modules",
    "git::git@github.com:ACME/Modules.git",
    "git::ssh://git@ssh.github.com:443/acme/modules.git",
  ];
  const { exitCode, all, modules } = await init(binary, sources, asGitHub(proxy.url));
  expect(exitCode, all).toBe(0);
  const versions = sources.map((_, index) => readFile(join(modules, `m${index}/vpc/main.tf`), "utf8"));
  expect(await Promise.all(versions)).toEqual(["# vpc\n", ...Array(6).fill("# later\n")]);

  for (const entry of await readdir(modules, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    const content = entry.isFile() ? await readFile(path, "latin1") : "";
    for (const secret of [...proxy.secrets, new URL(proxy.url).host]) expect(content, path).not.toContain(secret);
  }
  expect(JSON.stringify(proxy.environment)).not.toContain(token);
  expectClean();
});

it("sends an unlisted repository where it would have gone, without the token", async () => {
  const seen = new Set<string>();
  const gitUrl = await listen(({ url, headers }, response) => {
    seen.add(`${url} as ${headers.authorization ?? "nobody"}`);
    response.writeHead(404).end();
  });
  const { environment } = await start({ gitUrl, repositories: ["acme/modules"], token: "CANARY" });
  expect((await init("tofu", [`git::${gitUrl}/acme/modules-secret.git`], environment)).exitCode).toBe(1);
  expect([...seen]).toEqual([`/acme/modules-secret.git/${REFS} as nobody`]);
});

it("sends every spelling of a GitHub address to the proxy, and no other host's", async () => {
  const env = { ...ISOLATED, ...asGitHub("http://proxy.test") };
  const cwd = await scratch();
  const resolved = async (url: string) =>
    (await execa("git", ["ls-remote", "--get-url", url], { cwd, env, extendEnv: false })).stdout;
  const starts = [
    "ssh://git@github.com/",
    "ssh://git@github.com:22/",
    "git+ssh://git@github.com/",
    "ssh://github.com/",
  ];
  for (const start of [...starts, "git@github.com:", "git@github.com:/", "https://www.github.com/"])
    expect(await resolved(`${start}Acme/dns.git`)).toBe("http://proxy.test/Acme/dns.git");
  for (const url of ["https://github.com.example/acme/dns", "git@github.com.example:acme/dns", "git@gitlab.com:a/b"])
    expect(await resolved(url)).toBe(url);
});

it("fetches a public repository by its SSH address when nothing is listed", async () => {
  const { github, expectClean } = await startWorld();
  await github.createRepository({ owner: "other", name: "open", files: { "main.tf": "# open\n" }, isPublic: true });
  const { environment } = await start({ gitUrl: `${github.url}/acme/infra.git`, repositories: [], token: "" });
  const { exitCode, all, modules } = await init("tofu", ["git::ssh://git@127.0.0.1/other/open.git"], environment);
  expect(exitCode, all).toBe(0);
  expect(await readFile(join(modules, "m0/main.tf"), "utf8")).toBe("# open\n");
  expect((await init("tofu", ["git::ssh://git@127.0.0.1/acme/infra.git"], environment)).exitCode).toBe(1);
  expectClean();
});

it("gives a module its LFS content, and fails rather than give a pointer", async () => {
  const { github, mint, expectClean } = await startWorld();
  const files = { "main.tf": "", ".gitattributes": "*.zip filter=lfs -text\n" };
  const listed = await github.createRepository({ owner: "acme", name: "modules", files });
  const open = await github.createRepository({ owner: "other", name: "open", files, isPublic: true });
  for (const each of [listed, open]) await each.commit("main", { "app.zip": each.storeInLfs(each.name) });
  const token = await mint({ repository_ids: [listed.id] });
  const { environment } = await start({ gitUrl: github.url, repositories: ["acme/modules"], token });
  const sources = ["git::ssh://git@127.0.0.1/acme/modules.git", `git::${github.url}/other/open.git`];

  const { exitCode, all, modules } = await init("tofu", sources, environment);
  expect(exitCode, all).toBe(0);
  const contents = ["m0", "m1"].map((name) => readFile(join(modules, name, "app.zip"), "utf8"));
  expect(await Promise.all(contents)).toEqual(["modules", "open"]);
  listed.lfsObjects.clear();
  expect((await init("tofu", sources, environment)).exitCode).toBe(1);
  expectClean();
});

it("adds the token to nothing but a fetch of a listed repository", async () => {
  const seen: string[] = [];
  const gitUrl = await listen(({ url, headers }, response) => {
    seen.push(url!);
    if (url!.includes("moved")) response.writeHead(301, { location: `/acme/infra.git/${REFS}` }).end();
    else response.writeHead(401, { "www-authenticate": "Basic" }).end(headers.authorization);
  });
  const proxy = await start({ gitUrl, repositories: ["acme/modules", "acme/moved"], token: "CANARY" });
  const status = async (path: string, method?: string, body?: Buffer) =>
    (await send(`${proxy.url}/${path}`, method, body)).status;

  expect((await send(`${new URL(proxy.url).origin}/guess/acme/modules/${REFS}`)).status).toBe(404);
  expect(await status("acme/modules.git/git-receive-pack", "POST")).toBe(403);
  expect(await status("acme/modules.git/git-upload-pack", "PUT")).toBe(403);
  for (const rest of ["info/refs?service=git-receive-pack", "HEAD", `../infra/${REFS}`, `%2e%2e/infra/${REFS}`]) {
    expect(await status(`acme/modules/${rest}`)).toBe(403);
  }
  expect(await status("acme/modules/git-upload-pack", "POST", Buffer.alloc(MAX_REQUEST_BYTES + 1))).toBe(413);
  expect(await send(`${proxy.url}//acme/infra/${REFS}`)).toMatchObject({ location: `${gitUrl}//acme/infra/${REFS}` });
  expect(seen).toEqual([]);

  expect(await send(`${proxy.url}/acme/moved/${REFS}`)).toEqual({
    status: 502,
    body: expect.stringContaining("acme/moved has moved"),
  });
  expect(await send(`${proxy.url}/acme/modules/${REFS}`)).toEqual({
    status: 502,
    body: "Planlock: GitHub answered 401 for acme/modules. Check that the App is installed on it.\n",
  });
  expect(seen).toEqual([`/acme/moved.git/${REFS}`, `/acme/modules.git/${REFS}`]);
});
