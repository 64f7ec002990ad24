import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { proxyOf } from "../../src/config/network/proxy.ts";
import { startProxyRelay } from "../../worker/network/proxy-relay.ts";
import { createApp } from "../demo/github/manifest-client.ts";
import { newcomer, register } from "../server/setup/newcomer.ts";
import { cookiesOf } from "../support/console.mjs";
import {
  answer,
  approved,
  checks,
  newRepository,
  everythingSent,
  resource,
  summary,
  until,
  useInstallation,
} from "../support/scenario.ts";
import { PROXY_PASSWORD, startWalledNetwork } from "../support/walled-network.ts";

const it = useInstallation({
  workers: 0,
  console: true,
  misbehaves: false,
  operator: { repos: [{ match: "acme/*", modules: ["acme/modules"] }] },
});
let network;

/** As GHE.com has them: the API on a host of its own, with no prefix, and nowhere else. */
const dataResidency = (github) => ({
  "acme.ghe.com": (path) => github.url + (path.startsWith("/api/") ? "/nowhere" : path),
  "api.acme.ghe.com": (path) => `${github.url}/api${path === "/graphql" ? "" : "/v3"}${path}`,
});

beforeAll(async () => {
  const directory = join(it.directory, "network");
  await mkdir(directory);
  network = await startWalledNetwork(directory, {
    "github.test": (path) => it.github.url + path,
    "state.test": (path) => new URL(path, it.states.address("any")).href,
    ...dataResidency(it.github),
  });
});
afterAll(() => network.stop());

const behindProxy = () => ({ HTTPS_PROXY: network.proxyUrl(), NODE_EXTRA_CA_CERTS: network.authority });

async function moveServerTo(name) {
  const [server] = it.servers;
  await server.end();
  Object.assign(server.env, behindProxy(), { GHE_HOST: network.host(name), GHE_PROTOCOL: "" });
  return server.start();
}

test("a pull request is planned and applied behind a proxy and a private authority, and no run gets the password", async () => {
  await moveServerTo("github.test");
  // The server is on loopback, which this proxy refuses.
  const proxy = network.proxyUrl();
  await it.addWorker({ https_proxy: proxy, http_proxy: proxy, NODE_EXTRA_CA_CERTS: network.authority });
  const [site, lfs] = [`https://${network.host("github.test")}`, { ".gitattributes": "*.bin filter=lfs -text\n" }];
  const moduleFiles = { ...lfs, "main.tf": 'output "text" { value = file("${path.module}/text.bin") }\n' };
  for (const [owner, name, isPublic] of [
    ["acme", "modules", false],
    ["other", "open", true],
  ]) {
    const repository = await it.github.createRepository({ owner, name, files: moduleFiles, isPublic });
    await repository.commit("main", { "text.bin": repository.storeInLfs(name) });
  }
  const e = await newRepository(it, lfs);
  const address = `https://${network.host("state.test")}${new URL(e.address("a")).pathname}`;
  const pull = await e.open({
    "a/own.bin": e.repo.storeInLfs("own"),
    "a/main.tf": `terraform {\n  backend "http" { address = "${address}" }\n}
      module "private" { source = "git::${site}/acme/modules.git" }
      module "public" { source = "git::${site}/other/open.git" }
      ${resource("x", 'input = "${file("own.bin")} ${module.private.text} ${module.public.text}"')}
      ${resource("y", 'provisioner "local-exec" { command = "env" }')}`,
  });
  await approved(pull);
  await summary(pull, "Ready to apply");
  expect(await answer(pull, await pull.comment("author", "/apply"))).toContain("Applied 1 stack");
  await checks(pull, "success", "success");
  expect(e.deployed("a").x).toBe("own modules open");

  const { runId } = (await e.audit()).find(({ kind }) => kind === "applied");
  const { stdout: log } = await it.cli(["logs", runId], { HTTP_PROXY: proxy });
  expect(log).toMatch(/HTTPS_PROXY=http:\/\/planlock:\w+@127\.0\.0\.1/);
  expect(log + it.output() + everythingSent(it)).not.toContain("CANARY");
});

test("downloads, Vault, S3 and the look at a stack's state take the proxy, and a refusal is named as the proxy's", async () => {
  await fetch(it.states.address("direct"), { method: "POST", body: '{"resources":[]}' });
  const { pathname, port } = new URL(it.states.address("direct"));
  const urls = [`https://${network.host("state.test")}${pathname}`, `http://state.test:${port}${pathname}`];
  const env = { ...behindProxy(), HTTP_PROXY: network.proxyUrl(), NODE_OPTIONS: process.env.NODE_OPTIONS };
  const node = async (args, more = {}) =>
    (await execa(process.execPath, args, { env: { ...env, ...more }, extendEnv: false })).stdout;

  const relay = await startProxyRelay(proxyOf(env, "https"));
  onTestFinished(() => relay.close());
  const proxy = proxyOf({ HTTPS_PROXY: relay.href }, "https");
  for (const url of urls) {
    const read = (way) =>
      node(["dist/worker/drivers/binary-choice/get-state.js"], {
        PLANLOCK_REQUEST: JSON.stringify({ url, options: {}, proxy: way }),
      });
    expect(await read(proxy)).toBe('{"resources":[]}');
    await expect(read({ origin: proxy.origin })).rejects.toThrow("answered 407");
  }

  const program = `
    import { S3 } from "@aws-sdk/client-s3";
    import { clientSettings } from "./dist/src/protocol/artifacts/s3-settings.js";
    import { getText } from "./dist/worker/downloads/resource.js";
    import { askVault } from "./dist/worker/secrets/vault-request.js";
    for (const url of ${JSON.stringify([...urls, `https://${network.host("unlisted.test")}`])})
      console.log(await getText({ url, title: "It" }, AbortSignal.timeout(20_000)).catch((error) => error.message));
    const vault = { api: "${new URL(urls[0]).origin}", timeoutMs: 20_000 };
    console.log((await askVault(vault, "${pathname}", {})).text);
    await new S3(clientSettings(process.env, 20_000)).headBucket({ Bucket: "plans" }).catch(() => {});`;
  const keys = { AWS_ENDPOINT_URL: new URL(urls[0]).origin, AWS_ACCESS_KEY_ID: "a", AWS_SECRET_ACCESS_KEY: "b" };
  expect((await node(["--input-type=module", "--eval", program], keys)).split("\n")).toEqual([
    '{"resources":[]}',
    '{"resources":[]}',
    expect.stringContaining("the proxy answered 403"),
    '{"resources":[]}',
  ]);
  expect(network.seen).toContainEqual(expect.stringMatching(/^state\.test HEAD \/plans\/? aws-sdk/));
});

test("the doctor names a missing authority, a wrong password and an address that is not valid, and never the password", async () => {
  const settings = {
    ...it.github.environment,
    ...behindProxy(),
    GHE_HOST: network.host("github.test"),
    GHE_PROTOCOL: "",
  };
  for (const [change, said] of [
    [{ NODE_EXTRA_CA_CERTS: "" }, "set `NODE_EXTRA_CA_CERTS`"],
    [{ NODE_EXTRA_CA_CERTS: it.shared.PLANLOCK_CONFIG }, "from which no certificate can be read"],
    [{ HTTPS_PROXY: network.proxyUrl("CANARY.wrong") }, "the proxy answered 40"],
    [{ HTTPS_PROXY: network.proxyUrl("CANARY/slash") }, "`HTTPS_PROXY` is not valid"],
  ]) {
    const { stdout, stderr } = await it.cli(["doctor"], { ...settings, ...change });
    expect(stdout.replace(/\s+/g, " ")).toContain(said);
    expect(stdout + stderr).not.toContain("CANARY");
  }
});

// Only Node processes get these names, and the tests' guard keeps those on loopback whatever they do with them.
test("on GHE.com, REST and GraphQL are asked on the API's host, and people sign in on the site's", async () => {
  await it.workers[0]?.end();
  await moveServerTo("acme.ghe.com");
  const repo = await it.github.createRepository({ owner: "acme", name: "unprotected", files: { "README.md": "" } });
  repo.setRole("author", "write");
  const pull = await repo.openPull({ branch: "change", files: { "README.md": "changed" } });
  await checks(pull, "pending", "pending");
  await pull.merge();
  await until("GraphQL is asked", () => network.seen.some((line) => line.startsWith("api.acme.ghe.com POST /graphql")));

  const begun = await fetch(`${it.urls[0]}/auth/login`, { redirect: "manual" });
  const { origin, pathname, search } = new URL(begun.headers.get("location"));
  expect(origin).toBe(`https://${network.host("acme.ghe.com")}`);
  const form = { method: "POST", body: new URLSearchParams({ login: "author" }), redirect: "manual" };
  const back = (await fetch(it.github.url + pathname + search, form)).headers.get("location");
  const finished = await fetch(back, { redirect: "manual", headers: { cookie: cookiesOf(begun) } });
  expect(cookiesOf(finished)).toContain("planlock-session=");
});

test("set-up registers an App on GHE.com through the proxy that the env file names", async () => {
  const { github, directory, cwd, planlock, settings } = await newcomer();
  const own = await startWalledNetwork(directory, dataResidency(github));
  onTestFinished(() => own.stop());
  const GHE_HOST = own.host("acme.ghe.com");
  await writeFile(join(cwd, ".env"), `HTTPS_PROXY=${own.proxyUrl()}\n`);
  const run = planlock(["setup"], { GHE_HOST, NODE_EXTRA_CA_CERTS: own.authority });
  const back = await register(await run.page(), { url: "https://planlock.test" }, (action, manifest) => {
    expect(action).toContain(`https://${GHE_HOST}/organizations/acme/settings/apps/new`);
    // The stand-in sends webhooks to loopback only.
    const hook_attributes = { url: "http://localhost:3000/api/github/webhooks" };
    return createApp(action.replace(`https://${GHE_HOST}`, github.url), { ...manifest, hook_attributes });
  });
  await fetch(back);
  const { exitCode, all } = await run.child;
  expect([exitCode, all.includes(PROXY_PASSWORD)]).toEqual([0, false]);
  expect(await settings()).toMatchObject({ GHE_HOST, APP_ID: expect.stringMatching(/^\d+$/) });
  expect(own.seen).toEqual([expect.stringMatching(/^api\.acme\.ghe\.com POST \/app-manifests\//)]);
});
