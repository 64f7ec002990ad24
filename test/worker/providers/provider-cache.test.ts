import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { execa } from "execa";
import { expect, it, onTestFinished } from "vitest";
import { TEST_PROVIDERS } from "../../../src/toolchain/tools.ts";
import { ProviderCache } from "../../../worker/providers/provider-cache.ts";
import { RunDirectory } from "../../../worker/run-directory/run-directory.ts";
import { HTTP_BACKEND, scratch, startBench, writeFiles } from "../support/bench.ts";
import { publicPath } from "../support/sandboxes.ts";

const MIRROR = process.env.PLANLOCK_TEST_MIRROR!;
const VERSION = TEST_PROVIDERS.random!;
const PLATFORM = `${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}`;
const PLACE = `registry.opentofu.org/hashicorp/random/${VERSION}/${PLATFORM}`;
const RANDOM = 'resource "random_id" "a" { byte_length = 4 }\n';

async function lockFile(): Promise<string> {
  const cwd = await scratch();
  await writeFiles(cwd, { "main.tf": RANDOM });
  await execa("tofu", ["providers", "lock", `-fs-mirror=${MIRROR}`], { cwd });
  return readFile(join(cwd, ".terraform.lock.hcl"), "utf8");
}

/** Serves the real random provider over TLS, under a certificate that it leaves in `root`. */
async function startNetworkMirror(root: string) {
  const work = await scratch();
  const [key, certificate] = [join(work, "key.pem"), join(root, "ca.pem")];
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=mirror -addext subjectAltName=IP:127.0.0.1";
  await execa("openssl", [...request.split(" "), "-keyout", key, "-out", certificate]);
  const env = { GIT_DIR: join(work, "git"), GIT_WORK_TREE: join(MIRROR, PLACE) };
  const git = (...args: string[]) =>
    execa("git", ["-c", "core.compression=0", ...args], { cwd: env.GIT_WORK_TREE, env });
  await git("init");
  await git("add", ".");
  await git("archive", "-0", `--output=${join(work, "package.zip")}`, (await git("write-tree")).stdout);
  const answers: Record<string, string | Buffer> = {
    "index.json": JSON.stringify({ versions: { [VERSION]: {} } }),
    [`${VERSION}.json`]: JSON.stringify({ archives: { [PLATFORM]: { url: "package.zip" } } }),
    "package.zip": await readFile(join(work, "package.zip")),
  };
  let downloads = 0;
  const server = createServer(
    { key: await readFile(key), cert: await readFile(certificate) },
    ({ url = "" }, response) => {
      const name = url.split("/").at(-1)!;
      if (name === "package.zip") downloads += 1;
      response.writeHead(200, { "content-type": "application/json" }).end(answers[name]);
    },
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return {
    url: `https://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    certificate,
    downloads: () => downloads,
  };
}

it("lets ten stacks at once share a cold cache across both sandboxes, and then downloads nothing", async () => {
  const bench = await startBench();
  const [mirror, lock, PATH] = await Promise.all([startNetworkMirror(bench.root), lockFile(), publicPath(bench.root)]);
  const cache = join(bench.root, "cache");
  for (const sandbox of ["bubblewrap", "user"]) {
    await bench.configure({ sandbox, provider_mirror: mirror.url, plugin_cache_dir: cache });
    await bench.workerProcess(sandbox, { PATH, SSL_CERT_FILE: mirror.certificate, WORKER_CONCURRENCY: "5" }).ready();
  }
  const stack = await bench.stack({ "app/main.tf": HTTP_BACKEND + RANDOM, "app/.terraform.lock.hcl": lock });
  const jobs = await Promise.all(Array.from({ length: 10 }, () => bench.planned(stack)));
  expect(jobs.map(({ counts }) => counts.add)).toEqual(Array(10).fill(1));
  expect(await readdir(join(cache, "v1"))).toEqual([expect.stringMatching(/^random-/)]);

  const cold = mirror.downloads();
  expect(cold).toBeGreaterThan(0);
  const outcomes = await Promise.all([bench.run({ kind: "plan", stack, preview: true }), bench.run(jobs[0]!)]);
  expect(outcomes.map(({ kind }) => kind)).toEqual(["planned", "applied"]);
  expect(mirror.downloads()).toBe(cold);
});

it("lends a package only to a lock file that pins its content, and forgets it when unused", async () => {
  const root = await scratch();
  const cache = new ProviderCache(root);
  await cache.prepare();
  const lockFor = (hash: string) =>
    `provider "registry.opentofu.org/hashicorp/random" {\n  version = "${VERSION}"\n  hashes = [\n    "h1:${hash}",\n  ]\n}\n`;
  const sha256 = (text: string) => createHash("sha256").update(text);
  const hashOf = (content: string) => sha256(`${sha256(content).digest("hex")}  provider\n`).digest("base64");
  async function run(pinned: string, installed?: string, exposed = false): Promise<boolean> {
    const directory = await RunDirectory.create([randomBytes(32)]);
    onTestFinished(() => directory.remove());
    const { paths } = directory;
    await writeFiles(paths.tree, { "app/.terraform.lock.hcl": lockFor(hashOf(pinned)) });
    await cache.linkInto(paths, "app", exposed);
    const lent = existsSync(join(paths.data, "providers", PLACE));
    if (installed !== undefined) await writeFiles(paths.data, { [`providers/${PLACE}/provider`]: installed });
    await cache.addFrom(paths, "app", exposed);
    return lent;
  }
  await run("genuine", "other");
  expect(await readdir(join(root, "v1"))).toEqual([]);
  await run("other", "other");
  expect([await run("genuine"), await run("other")]).toEqual([false, true]);
  // As from a unit's plan, whose hook could have put it there.
  await run("planted", "planted", true);
  expect([await run("planted"), await run("planted", undefined, true)]).toEqual([false, true]);
  expect(await run("other", undefined, true)).toBe(true);
  await cache.prune(Date.now());
  expect(await run("other")).toBe(true);
  await cache.prune(Date.now() + 31 * 24 * 3_600_000);
  expect(await readdir(join(root, "v1"))).toEqual([]);
});
