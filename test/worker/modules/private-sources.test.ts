import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { execa } from "execa";
import { expect, it, onTestFinished } from "vitest";
import { sshSources } from "../../../src/config/operator/ssh-fields.ts";
import { parseConfig } from "../../../src/config/repository/repository.ts";
import { moduleGitEnvironment } from "../../../worker/modules/environment.ts";
import { startSshRelay } from "../../../worker/modules/ssh-relay.ts";
import { Origin } from "../../discovery/origin.ts";
import { type Bench, BINARIES, HTTP_BACKEND, scratch, startBench } from "../support/bench.ts";
import { AS_IN_A_CONTAINER, publicPath, SANDBOXES } from "../support/sandboxes.ts";
import { startRegistry } from "./registry.ts";
import { newKey, startSshd } from "./sshd.ts";

const GREETING = { "main.tf": 'output "text" { value = "hello" }\n' };
const USES_IT = 'resource "terraform_data" "it" { input = module.m.text }\noutput "text" { value = module.m.text }\n';

async function outputsOf(bench: Bench, name = "app") {
  return JSON.parse(await (await fetch(bench.states.address(name))).text()).outputs;
}

async function startModuleHost() {
  const modules = new Origin();
  modules.commit(GREETING);
  modules.git("tag", "v1");
  modules.commit({ "main.tf": "later" });
  return { ...(await startSshd(modules.directory)), path: modules.directory };
}

async function startSshSite(sandbox: string) {
  const [bench, host] = [await startBench(), await startModuleHost()];
  const granted = { repos: ["acme/infra"], stacks: ["app", "unit"] };
  await bench.configure({
    sandbox,
    provider_mirror: undefined,
    secrets: { deploy: { ref: "env:DEPLOY_KEY", ...granted }, hosts: { ref: "env:HOSTS", ...granted } },
    ssh: [{ url: `${host.url}/`, key: "deploy", known_hosts: "hosts" }],
  });
  // As it comes out of a settings page: with CRLF, and no last newline.
  const secrets = { DEPLOY_KEY: host.key.trim().replaceAll("\n", "\r\n"), HOSTS: host.knownHosts };
  const environment = { PATH: await publicPath(bench.root), ...secrets };
  await bench.workerProcess("worker", environment, sandbox === "user" ? AS_IN_A_CONTAINER : []).ready();
  return { bench, host };
}

it.each([
  ["bubblewrap", "terraform"],
  ["user", "tofu"],
  ["none", "tofu"],
])(
  "under %s, %s plans and applies a module that comes over SSH, and the key stays in the worker",
  async (sandbox, binary) => {
    const { bench, host } = await startSshSite(sandbox);
    const code = `${HTTP_BACKEND}module "m" { source = "git::${host.url}${host.path}?ref=v1" }\n${USES_IT}`;
    const stack = await bench.stack({ "app/main.tf": code }, { binary });
    const job = await bench.planned(stack);
    expect(await bench.run(job)).toMatchObject({ kind: "applied" });
    expect(await outputsOf(bench)).toMatchObject({ text: { value: "hello" } });

    const identity = { repositoryId: bench.remote.id, state: stack.state, planId: job.planId };
    const stored = await bench.artifacts.readBundle(identity, job.bundleDigest);
    if (stored.kind !== "intact") throw new Error(stored.kind);
    const bytes = await buffer(stored.read()).finally(stored.close);
    const end = bytes.indexOf("\n");
    const bundle = String(bytes.subarray(0, end)) + String(gunzipSync(bytes.subarray(end + 1)));
    expect(bundle).toContain(GREETING["main.tf"]);
    const kept = bundle + String(await bench.artifacts.readLog(job.planId));
    for (const line of host.key.split("\n").slice(1, -2)) expect(kept).not.toContain(line);

    const asking = { ...stack, settings: { ...stack.settings, env: { STOLEN: "deploy" } } };
    expect(await bench.run({ kind: "plan", stack: asking, preview: true, given: {} })).toMatchObject({
      problems: [{ summary: expect.stringContaining("No secret named `deploy` is granted") }],
    });
  },
);

it("a Terragrunt unit takes its source over SSH, and a wrong address is named", async () => {
  const { bench, host } = await startSshSite("user");
  const unit = async (path: string) => {
    const text = `terraform { source = "git::${host.url}${path}//?ref=v1" }
      remote_state {
        backend  = "http"
        generate = { path = "backend.tf", if_exists = "overwrite" }
        config   = { address = "${bench.states.address("unit")}" }
      }`;
    return {
      ...(await bench.stack({ "unit/terragrunt.hcl": text }, { backend: {} })),
      path: "unit",
      kind: "terragrunt" as const,
    };
  };
  expect(await bench.run(await bench.planned(await unit(host.path)))).toMatchObject({ kind: "applied" });
  expect(await outputsOf(bench, "unit")).toMatchObject({ text: { value: "hello" } });
  expect(await bench.run({ kind: "plan", stack: await unit("/gone"), preview: true, given: {} })).toMatchObject({
    problems: [
      { summary: expect.stringMatching(/\/gone.*could not be fetched.*does not appear to be a git repository/) },
    ],
  });
});

it("the relay picks the closest key, trusts only the listed host keys, and serves nothing but fetches", async () => {
  const host = await startModuleHost();
  const stranger = await newKey();
  const keys = { right: host.key, wrong: stranger.secret };
  const hosts = { right: host.knownHosts, wrong: host.hostLine(stranger.public) };
  const cwd = await scratch();
  async function attempt(entries: string[][], ...args: string[]) {
    const sources = sshSources.parse(entries.map(([url, key, known_hosts]) => ({ url, key, known_hosts })));
    const keyFor = async ({ key, knownHosts }) => ({
      ok: true,
      value: { key: keys[key], knownHosts: hosts[knownHosts] },
    });
    const relay = await startSshRelay({ sources, keyFor, directory: cwd, path: process.env.PATH! });
    onTestFinished(() => relay.close());
    const env = {
      PATH: process.env.PATH,
      GIT_ALLOW_PROTOCOL: "git",
      ...moduleGitEnvironment(relay.rewrites),
    };
    const { all } = await execa("git", args, { cwd: host.path, env, extendEnv: false, reject: false, all: true });
    return all;
  }
  const url = host.url + host.path;
  const right = [`${url}.git`, "right", "right"];
  const near = [url.slice(0, -1), "wrong", "right"];
  for (const version of ["0", "2"]) {
    const listed = await attempt(
      [[host.url, "wrong", "right"], right, near],
      "-c",
      `protocol.version=${version}`,
      "ls-remote",
      url,
    );
    expect(listed).toContain("refs/tags/v1");
  }
  expect(await attempt([near], "ls-remote", url)).toContain("No deploy key for");
  expect(await attempt([[url, "wrong", "right"]], "ls-remote", url)).toContain("Permission denied");
  expect(await attempt([[url, "right", "wrong"]], "ls-remote", url)).toContain("Host key verification failed");
  for (const args of [
    ["push", url, "HEAD:refs/heads/new"],
    ["ls-remote", `${url}/../x`],
    ["ls-remote", `${url}/';id;'`],
  ])
    expect(await attempt([right], ...args)).toContain("only fetches of plainly named repositories");
  const scp = await attempt(
    [["git@git.test:acme", "right", "right"]],
    "ls-remote",
    "--get-url",
    "git@git.test:acme/dns.git",
  );
  expect(scp).toMatch(/^git:\/\/127\.0\.0\.1:\d+\/\w+\/0\/scp\/acme\/dns\.git$/);
});

it.each(BINARIES.map((binary, index) => [binary, SANDBOXES[index]!]))(
  "%s takes a module and a provider from a private registry, under %s",
  async (binary, sandbox) => {
    const bench = await startBench();
    const token = "CANARY.registry.token";
    const { host, certificate } = await startRegistry(bench.root, token, GREETING);
    const secrets = { registry: { ref: "env:REGISTRY_TOKEN", repos: ["acme/infra"] } };
    await bench.configure({ sandbox, secrets, provider_mirror: undefined });
    const environment = { PATH: await publicPath(bench.root), REGISTRY_TOKEN: token, SSL_CERT_FILE: certificate };
    await bench.workerProcess("worker", environment, sandbox === "user" ? AS_IN_A_CONTAINER : []).ready();
    const code = `${HTTP_BACKEND}
      terraform {
        required_providers {
          null = { source = "${host}/acme/null" }
        }
      }
      module "m" { source = "${host}/acme/greeting/null" }
      resource "null_resource" "it" {}
      ${USES_IT}`;
    const env = { [`TF_TOKEN_${host.replaceAll(".", "_")}`]: "registry" };
    expect(parseConfig(Buffer.from(JSON.stringify({ env })), "planlock.yml").ok).toBe(true);

    const without = await bench.stack({ "app/main.tf": code }, { binary, requireLockFile: false });
    expect(await bench.run({ kind: "plan", stack: without, preview: true, given: {} })).toMatchObject({
      problems: [{ remedy: expect.stringContaining("TF_TOKEN_") }],
    });
    const job = await bench.planned({ ...without, settings: { ...without.settings, env } });
    expect(await bench.run(job)).toMatchObject({ kind: "applied" });
    expect(await outputsOf(bench)).toMatchObject({ text: { value: "hello" } });
    expect(String(await bench.artifacts.readLog(job.planId))).not.toContain(token);
  },
);
