import { once } from "node:events";
import { readdir, readFile } from "node:fs/promises";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { execa } from "execa";
import { expect, it, onTestFinished } from "vitest";
import type { ModuleAccess } from "../../../src/protocol/runs.ts";
import { MAX_REQUEST_BYTES, startModuleProxy } from "../../../worker/modules/module-proxy.ts";
import { gitEnvironment } from "../../../worker/modules/url-rewrites.ts";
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
  const proxy = await startModuleProxy(access);
  onTestFinished(() => proxy.close());
  return { ...proxy, url: proxy.environment.GIT_CONFIG_KEY_0!.slice("url.".length, -"/.insteadOf".length) };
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
  ];
  const asGitHub = gitEnvironment({ gitUrl: "https://github.com", repositories: ["acme/modules"] }, proxy.url);
  const { exitCode, all, modules } = await init(binary, sources, asGitHub);
  expect(exitCode, all).toBe(0);
  const versions = sources.map((_, index) => readFile(join(modules, `m${index}/vpc/main.tf`), "utf8"));
  expect(await Promise.all(versions)).toEqual(["# vpc\n", ...Array(4).fill("# later\n")]);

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

it("rewrites SSH addresses of listed repositories only", async () => {
  const repositories = ["acme/modules", "acme/modules2", "Acme/DNS"];
  const env = { ...ISOLATED, ...gitEnvironment({ gitUrl: "https://git.test", repositories }, "http://proxy.test") };
  const cwd = await scratch();
  const resolved = async (url: string) =>
    (await execa("git", ["ls-remote", "--get-url", url], { cwd, env, extendEnv: false })).stdout;
  for (const start of ["ssh://git@git.test/", "git@git.test:"]) {
    for (const name of ["acme/modules", "acme/modules.git", "acme/modules2.git", "Acme/DNS", "acme/dns.git"]) {
      expect(await resolved(start + name)).toBe(`http://proxy.test/${name}`);
    }
    for (const name of ["acme/modules-x.git", "acme/modules.js", "acme/modules.github.io", "acme/other"]) {
      expect(await resolved(start + name)).toBe(start + name);
    }
  }
  const others = ["ssh://git@git.test/acme/modulesX", "ssh://git@git.test/acme/modules.gitops"];
  for (const url of [...others, "https://git.test.example/acme/modules"]) expect(await resolved(url)).toBe(url);
});

it("keeps the environment of the longest list within what a process can be given", () => {
  const repositories = Array.from({ length: 500 }, (_, index) => `acme/terraform-module-${index}`);
  const environment = gitEnvironment({ gitUrl: "https://git.test", repositories }, `http://${"x".repeat(64)}`);
  expect(JSON.stringify(environment).length).toBeLessThan(512 * 1024);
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
